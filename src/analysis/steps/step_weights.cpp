#include "analysis/steps/step_weights.h"

#include <algorithm>
#include <iterator>
#include <map>

namespace stepscope::detail {

Statistics step_statistics(const ProfileData& data) {
  Statistics steps;
  for (const StatisticsEntry& entry : data.entries) {
    if (entry.key->kind == RangeKind::step) {
      steps.merge(entry.statistics);
    }
  }
  return steps;
}

std::vector<double> weigh_steps(const ProfileData& data, const std::vector<Step>& steps) {
  std::vector<double> weights(steps.size(), 1);
  if (!data.is_thinned || data.run.source != Source::summary || steps.empty() ||
      std::ssize(steps) >= data.recorded_steps) {
    return weights;
  }
  std::map<std::uint32_t, std::vector<std::size_t>> traced;  // By the histogram's bucket.
  for (std::size_t index = 0; index < steps.size(); ++index) {
    traced[Histogram::bucket_of(static_cast<std::uint64_t>(steps[index].time.own_ns()))].push_back(
        index);
  }
  const Statistics all = step_statistics(data);
  std::ranges::fill(weights, all.count > 0 ? 0 : 1);
  for (const auto& [bucket, count] : all.histogram.buckets()) {
    auto nearest = traced.lower_bound(bucket);
    if (nearest == traced.end() || (nearest != traced.begin() &&
                                    bucket - std::prev(nearest)->first < nearest->first - bucket)) {
      --nearest;
    }
    for (const std::size_t index : nearest->second) {
      weights[index] += static_cast<double>(count) / static_cast<double>(nearest->second.size());
    }
  }
  // A traced step stands at least for itself, even if it came after the last summary.
  for (double& weight : weights) {
    weight = std::max(weight, 1.0);
  }
  return weights;
}

}  // namespace stepscope::detail
