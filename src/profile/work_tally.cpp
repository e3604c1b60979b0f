#include "profile/work_tally.h"

#include <algorithm>

namespace stepscope::detail {

WorkTotals total_work(const ProfileData& data, bool include_validation) {
  WorkTotals totals{.is_partial = data.losses.unkeyed_calls > 0};
  Amount host_ns{};  // Of the counted operators, and of all.
  Amount device_ns{};
  for (const StatisticsEntry& entry : data.entries) {
    const Key& key = *entry.key;
    if (key.kind != RangeKind::op || !is_in_tables(key, data.run, include_validation)) {
      continue;
    }
    host_ns +=
        {.total = key.work ? entry.statistics.total_ns : 0, .self = entry.statistics.self_ns};
    device_ns += {.total = key.work ? entry.device_ns.total : 0, .self = entry.device_ns.self};
    const double flops =
        static_cast<double>(entry.statistics.count) * key.work.value_or(Work{}).flops;
    totals.flops += flops;
    totals.backward_flops += key.in_backward ? flops : 0;
  }
  const Amount time_ns = device_ns.self > 0 ? device_ns : host_ns;
  if (time_ns.self > 0) {
    totals.counted_share =
        std::min(static_cast<double>(time_ns.total) / static_cast<double>(time_ns.self), 1.0);
  }
  return totals;
}

}  // namespace stepscope::detail
