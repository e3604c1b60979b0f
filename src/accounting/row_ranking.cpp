#include "accounting/row_ranking.h"

#include <algorithm>
#include <functional>
#include <tuple>

namespace stepscope::detail {
namespace {

struct Candidate {
  double weight = 0;
  std::uint64_t added_at = 0;
  std::size_t index = 0;
};

double share(std::int64_t part, std::int64_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

/// A function from a row to its weight in one of its two loads.
auto weight_in(std::span<const RowUse> rows, RowUse::Load RowUse::* load) {
  RowUse::Load sum;
  for (const RowUse& row : rows) {
    sum += row.*load;
  }
  return [sum, load](const RowUse& row) {
    return share((row.*load).calls, sum.calls) + share((row.*load).time_ns, sum.time_ns);
  };
}

/// Adds the heaviest rows that fit to `kept`, and of equal ones the newest. Returns their size.
std::size_t keep_heaviest(std::span<const RowUse> rows, const auto& weight_of, std::size_t room,
                          std::vector<bool>& kept) {
  std::vector<Candidate> candidates;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (!kept[index]) {
      candidates.push_back(
          {.weight = weight_of(rows[index]), .added_at = rows[index].added_at, .index = index});
    }
  }
  const auto rank = [](const Candidate& row) { return std::tie(row.weight, row.added_at); };
  if (candidates.size() > room) {
    std::ranges::nth_element(candidates, candidates.begin() + static_cast<std::ptrdiff_t>(room),
                             std::greater{}, rank);
    candidates.resize(room);
  }
  std::ranges::sort(candidates, std::greater{}, rank);
  std::size_t taken = 0;
  for (const Candidate& candidate : candidates) {
    if (const std::size_t size = rows[candidate.index].size; taken + size <= room) {
      kept[candidate.index] = true;
      taken += size;
    }
  }
  return taken;
}

}  // namespace

std::vector<bool> choose_rows_to_keep(std::span<const RowUse> rows, std::size_t room) {
  std::vector<bool> kept(rows.size());
  room -= keep_heaviest(rows, weight_in(rows, &RowUse::all), (room + 1) / 2, kept);
  room -= keep_heaviest(rows, weight_in(rows, &RowUse::recent), (room + 1) / 2, kept);
  keep_heaviest(rows, [](const RowUse& /*row*/) { return 0.0; }, room, kept);
  return kept;
}

}  // namespace stepscope::detail
