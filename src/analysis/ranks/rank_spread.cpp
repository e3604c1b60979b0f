#include "analysis/ranks/rank_spread.h"

// How the time of the step, its phases and its operators differs between ranks.

#include <algorithm>
#include <map>
#include <string_view>

#include "analysis/significance.h"
#include "model/profile_data.h"

namespace stepscope::detail {
namespace {

/// A time for each rank that has steps.
using Times = std::vector<double>;
using TimesByName = std::map<std::string_view, Times>;

/// The mean of all steps, recorded or not, where that is known.
double step_time_us(const ProfileData& data, const RankAnalysis& rank) {
  if (const Statistics& steps = data.step_log.statistics; steps.count > 0) {
    return to_microseconds(steps.total_ns) / static_cast<double>(steps.count);
  }
  return rank.mean_step_us.value_or(StepParts{}).total;
}

void add_rows(std::vector<RankSpread>& rows, const char* kind, TimesByName named,
              const std::vector<std::int64_t>& ranks) {
  constexpr std::size_t kMostOfAKind = 10;
  const std::size_t start = rows.size();
  for (auto& [name, times] : named) {
    const auto least = std::ranges::min_element(times);
    const auto most = std::ranges::max_element(times);
    RankSpread row{.name = std::string(name),
                   .kind = kind,
                   .min_us = *least,
                   .max_us = *most,
                   .min_rank = ranks[static_cast<std::size_t>(least - times.begin())],
                   .max_rank = ranks[static_cast<std::size_t>(most - times.begin())]};
    row.median_us = median_of(times);
    rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows.begin() + static_cast<std::ptrdiff_t>(start), rows.end(),
                           std::greater{},
                           [](const RankSpread& row) { return row.max_us - row.min_us; });
  rows.resize(std::min(rows.size(), start + kMostOfAKind));
}

}  // namespace

std::vector<RankSpread> find_spread(const std::vector<Profile>& ranks, const Analysis& analysis) {
  std::vector<std::size_t> stepped;
  std::vector<std::int64_t> numbers;
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    if (analysis.ranks[index].step_count > 0) {
      stepped.push_back(index);
      numbers.push_back(analysis.ranks[index].rank);
    }
  }
  if (stepped.size() < 2) {
    return {};
  }
  TimesByName steps;
  TimesByName phases;
  TimesByName operators;
  for (std::size_t place = 0; place < stepped.size(); ++place) {
    const auto add = [&](TimesByName& named, std::string_view name, double time_us) {
      named.try_emplace(name, stepped.size()).first->second[place] += time_us;
    };
    const ProfileData& data = ranks[stepped[place]].data();
    const RankAnalysis& rank = analysis.ranks[stepped[place]];
    add(steps, "step", step_time_us(data, rank));
    for (const NamedTime& phase : rank.mean_phases) {
      add(phases, phase.name, phase.time_us);
    }
    const auto count = static_cast<double>(std::max(data.recorded_steps, rank.step_count));
    for (const StatisticsEntry& entry : data.entries) {
      if (is_operator_or_user_range(entry.key->kind) && entry.key->is_training()) {
        add(operators, entry.key->name,
            to_microseconds(entry.statistics.self_ns + entry.device_ns.self) / count);
      }
    }
  }
  std::vector<RankSpread> rows;
  add_rows(rows, "step", std::move(steps), numbers);
  add_rows(rows, "phase", std::move(phases), numbers);
  add_rows(rows, "op", std::move(operators), numbers);
  return rows;
}

}  // namespace stepscope::detail
