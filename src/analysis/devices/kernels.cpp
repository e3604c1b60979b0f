#include <algorithm>
#include <limits>

#include "analysis/analyses.h"
#include "analysis/by_name.h"
#include "model/range_names.h"

namespace stepscope::detail {
namespace {

class WeightedMean {
 public:
  /// A value below zero is unknown.
  void add(double value, std::int64_t duration_ns) {
    if (value >= 0) {
      // So that kernels too short for the clock still count.
      const auto weight = static_cast<double>(std::max<std::int64_t>(duration_ns, 1));
      sum_ += value * weight;
      weight_ += weight;
    }
  }

  [[nodiscard]] std::optional<double> mean() const {
    return weight_ > 0 ? std::optional(sum_ / weight_) : std::nullopt;
  }

 private:
  double sum_ = 0;
  double weight_ = 0;
};

struct KernelSums {
  std::int64_t calls = 0;
  std::int64_t total_ns = 0;
  std::int64_t min_ns = std::numeric_limits<std::int64_t>::max();
  std::int64_t max_ns = 0;
  WeightedMean occupancy;
  WeightedMean blocks_per_sm;
  ByName<std::int64_t> ns_by_op;
};

}  // namespace

std::vector<KernelAnalysis> analyze_kernels(const Timeline& timeline) {
  ByName<KernelSums> by_name;
  for (std::size_t index = 0; index < timeline.work().size(); ++index) {
    const DeviceWork& work = timeline.work()[index];
    if (work.key->kind != RangeKind::kernel) {
      continue;
    }
    KernelSums& sums = by_name[*work.key];
    ++sums.calls;
    sums.total_ns += work.self_ns();
    sums.min_ns = std::min(sums.min_ns, work.self_ns());
    sums.max_ns = std::max(sums.max_ns, work.self_ns());
    sums.occupancy.add(work.occupancy_percent, work.duration_ns());
    sums.blocks_per_sm.add(work.blocks_per_sm, work.duration_ns());
    if (const NodeIndex owner = timeline.tree.owner_of(timeline.tree.launches[index]);
        owner != kNoNode) {
      sums.ns_by_op[timeline.tree.nodes[owner].key()] += work.self_ns();
    }
  }
  std::vector<KernelAnalysis> kernels;
  for (const auto& [name, sums] : by_name) {
    const auto op =
        std::ranges::max_element(sums.ns_by_op, {}, [](const auto& each) { return each.second; });
    kernels.push_back({.name = std::string(name),
                       .calls = sums.calls,
                       .total_us = to_microseconds(sums.total_ns),
                       .mean_us = to_microseconds(sums.total_ns) / static_cast<double>(sums.calls),
                       .min_us = to_microseconds(sums.min_ns),
                       .max_us = to_microseconds(sums.max_ns),
                       .op = std::string(op != sums.ns_by_op.end() ? op->first : ""),
                       .occupancy_percent = sums.occupancy.mean(),
                       .blocks_per_sm = sums.blocks_per_sm.mean(),
                       .uses_tensor_cores = is_tensor_core_kernel_name(name)});
  }
  sort_largest_first(kernels, &KernelAnalysis::total_us);
  return kernels;
}

}  // namespace stepscope::detail
