#include "model/work_tally.h"

#include <algorithm>

namespace stepscope::detail {
namespace {

/// Files from the first release have no work for the operators that came past `max_keys`.
bool may_lack_work(const ProfileData& data) {
  bool has_folded_operators = data.run.source == Source::our_trace;
  for (const StatisticsEntry& entry : data.entries) {
    if (entry.key->overflow && entry.key->work) {
      return false;
    }
    has_folded_operators |= entry.key->overflow && entry.key->kind == RangeKind::op;
  }
  return has_folded_operators && data.losses.unkeyed_calls > 0;
}

}  // namespace

WorkTotals total_work(const ProfileData& data, Included included) {
  WorkTotals totals{.is_partial = may_lack_work(data)};
  Amount host_ns{};  // Of the counted operators, and of all.
  Amount device_ns{};
  for (const StatisticsEntry& entry : data.entries) {
    const Key& key = *entry.key;
    if (key.kind != RangeKind::op || !is_in_tables(key, data.run, included)) {
      continue;
    }
    host_ns +=
        {.total = key.work ? entry.statistics.total_ns : 0, .self = entry.statistics.self_ns};
    device_ns += {.total = key.work ? entry.device_ns.total : 0, .self = entry.device_ns.self};
    const double flops = work_of_calls(entry).flops;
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
