#include "accounting/collective_timer.h"

#include <ankerl/unordered_dense.h>

#include <algorithm>
#include <utility>

#include "model/range_names.h"
#include "model/roles.h"

namespace stepscope::detail {
namespace {

struct TimedCall {
  Interval time;
  std::int64_t began_ns;  ///< Before `time`, if it began in an earlier batch.
};
using CallsByGroup = std::map<std::string, std::vector<TimedCall>>;

bool is_send_recv_kernel(const Key& key) {
  return key.name.find("SendRecv") != std::string::npos;
}

std::string group_of(const Key& key) {
  const std::string_view name = key.collective
                                    ? key.collective->name
                                    : std::string_view(key.name).substr(key.name.find(':') + 1);
  if (is_point_to_point(name) || (!key.collective && is_send_recv_kernel(key))) {
    return std::string(CollectiveLog::kPointToPoint);
  }
  return key.collective ? key.collective->group + key.collective->group_ranks : "";
}

/// NCCL's kernel for sending and receiving also does all-to-all, which only its range may show.
const Key& describing_key(const DeviceWork& kernel, Ranges ranges) {
  const EventRecord* launch = kernel.launch.record;
  if (kernel.key->collective || launch == nullptr || !is_send_recv_kernel(*kernel.key)) {
    return *kernel.key;
  }
  const auto range = std::ranges::find_if(ranges, [&](const EventRecord* each) {
    return each->start_ns <= launch->start_ns && launch->start_ns < each->end_ns;
  });
  return range != ranges.end() ? *(*range)->key : *kernel.key;
}

void add_kernels(CallsByGroup& calls, const Batch& batch, Ranges ranges) {
  ankerl::unordered_dense::map<const Key*, bool> are_collectives;
  for (const DeviceWork* work : batch.work) {
    const Key& key = *work->key;
    const auto [known, is_new] = are_collectives.try_emplace(&key);
    if (is_new) {
      known->second = key.kind == RangeKind::kernel && !key.in_validation &&
                      is_collective_kernel_name(key.name);
    }
    if (known->second) {
      calls[group_of(describing_key(*work, ranges))].push_back(
          {.time = interval_of(*work), .began_ns = work->start_ns});
    }
  }
}

}  // namespace

void CollectiveTimer::add(const Batch& batch, Ranges ranges) {
  if (!std::exchange(is_in_step_, batch.step && !batch.step->ends)) {
    step_.clear();
  }
  if (!batch.step || (ranges.empty() && batch.work.empty())) {
    return;
  }
  CallsByGroup calls;
  const std::int64_t start_ns = std::max(batch.time.start_ns, batch.step->start_ns);
  for (const EventRecord* range : ranges) {
    if (!range->key->in_validation && !only_queues_a_kernel(*range->key) &&
        range->end_ns >= start_ns) {
      calls[group_of(*range->key)].push_back({.time = {std::max(range->start_ns, start_ns),
                                                       std::min(range->end_ns, batch.time.end_ns)},
                                              .began_ns = range->start_ns});
    }
  }
  add_kernels(calls, batch, ranges);
  for (auto& [group, own] : calls) {
    std::ranges::stable_sort(own, {}, [](const TimedCall& call) { return call.time.start_ns; });
    auto& [period, starts_ns] = step_[group];
    IntervalList in_flight;
    for (const TimedCall& call : own) {
      in_flight.add(call.time);
      if (call.began_ns < call.time.start_ns) {
        if (const auto known = std::ranges::find(starts_ns, call.began_ns);
            known != starts_ns.end()) {
          period.call_ns[static_cast<std::size_t>(known - starts_ns.begin())] += call.time.length();
        }
      } else if (std::cmp_less_equal(++period.calls, CollectiveLog::kMostSingleCalls)) {
        period.call_ns.push_back(call.time.length());
        starts_ns.push_back(call.began_ns);
      }
    }
    period.time_ns += TimeSet(std::move(in_flight)).length();
  }
}

void CollectiveTimer::add_step_to(CollectiveLog& log, std::int64_t step) {
  for (auto& [group, own] : step_) {
    own.period.steps = 1;
    log.add(group, step, std::move(own.period));
  }
}

}  // namespace stepscope::detail
