#include <algorithm>

#include "analysis/analyses.h"
#include "analysis/by_name.h"

namespace stepscope::detail {
namespace {

constexpr std::int64_t kSlowCallNs = 50'000;
constexpr std::int64_t kLongDelayNs = 100'000;

struct LaunchSums {
  LaunchAnalysis counts;
  std::int64_t host_ns = 0;
  std::int64_t device_ns = 0;
  double delay_ns = 0;  ///< Delays overlap, so their sum has no bound.
};

}  // namespace

std::vector<LaunchAnalysis> analyze_launches(const Timeline& timeline) {
  // A graph's launch owns many kernels, and counts once.
  std::vector<std::pair<NodeIndex, std::size_t>> launched;
  for (std::size_t index = 0; index < timeline.work().size(); ++index) {
    if (const NodeIndex launch = timeline.tree.launches[index];
        launch != kNoNode && timeline.tree.nodes[launch].kind() == RangeKind::runtime) {
      launched.emplace_back(launch, index);
    }
  }
  std::ranges::sort(launched);

  ByName<LaunchSums> by_name;
  for (auto next = launched.begin(); next != launched.end();) {
    const NodeIndex launch = next->first;
    const CallNode& call = timeline.tree.nodes[launch];
    const std::int64_t delay_ns =
        std::max<std::int64_t>(timeline.work()[next->second].start_ns - call.record->end_ns, 0);
    std::int64_t device_ns = 0;
    for (; next != launched.end() && next->first == launch; ++next) {
      device_ns += timeline.work()[next->second].self_ns();
    }
    LaunchSums& sums = by_name[call.key()];
    sums.host_ns += call.duration_ns();
    sums.device_ns += device_ns;
    sums.delay_ns += static_cast<double>(delay_ns);
    ++sums.counts.calls;
    sums.counts.shorter_than_launch += device_ns < call.duration_ns() ? 1 : 0;
    sums.counts.slow_calls += call.duration_ns() > kSlowCallNs ? 1 : 0;
    sums.counts.long_delays += delay_ns > kLongDelayNs ? 1 : 0;
  }

  std::vector<LaunchAnalysis> launches;
  for (const auto& [name, sums] : by_name) {
    LaunchAnalysis& row = launches.emplace_back(sums.counts);
    row.name = name;
    row.host_us = to_microseconds(sums.host_ns);
    row.device_us = to_microseconds(sums.device_ns);
    row.delay_us = sums.delay_ns / 1000;
  }
  sort_largest_first(launches, &LaunchAnalysis::host_us);
  return launches;
}

}  // namespace stepscope::detail
