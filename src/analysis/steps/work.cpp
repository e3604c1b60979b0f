#include <map>
#include <tuple>

#include "analysis/analyses.h"
#include "tables/table.h"

namespace stepscope::detail {
namespace {

/// Which of the two peaks would limit an ideal kernel of this intensity.
std::string bound_of(std::optional<double> intensity, const Peak& peak) {
  if (!intensity || peak.flops_per_second == 0 || peak.bytes_per_second == 0) {
    return {};
  }
  return *intensity * peak.bytes_per_second < peak.flops_per_second ? "memory" : "compute";
}

}  // namespace

std::optional<WorkAnalysis> analyze_work(const ProfileData& data) {
  std::map<std::tuple<std::string_view, std::vector<Shape>, bool>, WorkTally> tallies;
  for (const StatisticsEntry& entry : data.entries) {
    if (const Key& key = *entry.key; key.work && is_in_tables(key, data.run)) {
      tallies[{key.name, key.input_shapes(), key.overflow && data.run.has_shapes}].add(entry);
    }
  }
  if (tallies.empty()) {
    return std::nullopt;
  }
  const Peak& peak = data.run.peak;
  const auto if_known = [](double rate) { return rate > 0 ? std::optional(rate) : std::nullopt; };
  const WorkTotals totals = total_work(data);
  WorkAnalysis work{.flops = totals.flops,
                    .backward_flops = totals.backward_flops,
                    .counted_share = totals.counted_share,
                    .peak_flops_per_second = if_known(peak.flops_per_second),
                    .peak_bytes_per_second = if_known(peak.bytes_per_second)};
  for (const auto& [identity, tally] : tallies) {
    const auto& [name, shapes, is_folded] = identity;
    work.operators.push_back({.op = std::string(name),
                              .input_shapes = shapes,
                              .other_shapes = is_folded,
                              .calls = tally.calls(),
                              .flops = tally.flops().value_or(0),
                              .bytes_moved = tally.bytes(),
                              .time_us = tally.time_us(),
                              .flops_per_second = tally.flops_per_second(),
                              .arithmetic_intensity = tally.intensity(),
                              .peak_share = tally.share_of(peak),
                              .bound = bound_of(tally.intensity(), peak)});
  }
  sort_largest_first(work.operators, &OperatorWork::flops);
  return work;
}

}  // namespace stepscope::detail
