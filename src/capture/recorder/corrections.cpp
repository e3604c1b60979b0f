#include "capture/recorder/corrections.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <unordered_map>

namespace stepscope::detail {
namespace {

/// Higher for a row that is likelier to have the calls of `wanted`; 0 if it cannot have them.
int likeness(const Key& row, const Key& wanted) {
  if (&row == &wanted) {
    return 5;
  }
  if (row.kind != wanted.kind || row.in_validation != wanted.in_validation ||
      row.layer != wanted.layer) {
    return 0;
  }
  if (row.overflow) {
    return 1 + (row.in_backward == wanted.in_backward ? 1 : 0) +
           (row.phase == wanted.phase ? 1 : 0);
  }
  return std::ranges::equal(row.inputs, wanted.inputs, {}, &Input::shape, &Input::shape) ? 4 : 0;
}

/// Null if there is none.
StatisticsEntry* likeliest(std::span<StatisticsEntry* const> rows, const Key& wanted) {
  StatisticsEntry* best = nullptr;
  int best_likeness = 0;
  for (StatisticsEntry* row : rows) {
    if (const int figure = likeness(*row->key, wanted); figure > best_likeness) {
      best = row;
      best_likeness = figure;
    }
  }
  return best;
}

}  // namespace

void apply_corrections(std::vector<StatisticsEntry>& entries) {
  const auto has_calls = [](const StatisticsEntry& entry) { return entry.statistics.count > 0; };
  if (!std::ranges::all_of(entries, has_calls)) {
    const auto corrections = std::ranges::stable_partition(entries, has_calls);
    std::unordered_map<std::string_view, std::vector<StatisticsEntry*>> by_name;
    for (StatisticsEntry& entry : std::span(entries.begin(), corrections.begin())) {
      by_name[entry.key->name].push_back(&entry);
    }
    for (const StatisticsEntry& correction : corrections) {
      StatisticsEntry* row = likeliest(by_name[correction.key->name], *correction.key);
      row = row != nullptr ? row : likeliest(by_name[kOverflowName], *correction.key);
      if (row != nullptr) {
        add_figures(*row, correction);
      }
    }
    entries.erase(corrections.begin(), corrections.end());
  }
  for (StatisticsEntry& entry : entries) {
    entry.statistics.self_ns = std::max<std::int64_t>(entry.statistics.self_ns, 0);
  }
}

}  // namespace stepscope::detail
