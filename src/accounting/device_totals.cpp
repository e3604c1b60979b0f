#include "accounting/device_totals.h"

#include <ankerl/unordered_dense.h>

#include <algorithm>

#include "model/range_names.h"

namespace stepscope::detail {
namespace {

/// Without the wait, the host would have been ahead by as long as it waited, and no more.
Interval stall_after(const Timeline& timeline, Interval wait) {
  const std::int64_t time_ns = wait.end_ns;
  const auto next = std::ranges::lower_bound(timeline.work(), time_ns, {}, &DeviceWork::start_ns);
  return {.start_ns = time_ns,
          .end_ns = next != timeline.work().end()
                        ? std::min(next->start_ns, time_ns + wait.length())
                        : time_ns};
}

/// A copy to the host that is over before its call returns has blocked that call.
ankerl::unordered_dense::set<NodeIndex> blocked_copy_calls(const Timeline& timeline) {
  ankerl::unordered_dense::set<NodeIndex> calls;
  for (std::size_t index = 0; index < timeline.work().size(); ++index) {
    const DeviceWork& work = timeline.work()[index];
    if (work.key->kind == RangeKind::copy && work.launch.record != nullptr &&
        work.end_ns <= work.launch.record->end_ns && copy_direction(*work.key) == "DtoH") {
      calls.insert(timeline.tree.launches[index]);
    }
  }
  return calls;
}

bool is_within(Interval time, const EventRecord& event) {
  return !event.key->in_validation && event.start_ns >= time.start_ns &&
         event.start_ns < time.end_ns;
}

void add_blocking_calls(DeviceTotals& totals, const Timeline& timeline, Interval time) {
  const CallTree& tree = timeline.tree;
  const std::vector<NodeIndex> outermost = tree.outermost_operators();
  ankerl::unordered_dense::map<const Key*, bool> blocks;
  const ankerl::unordered_dense::set<NodeIndex> copies = blocked_copy_calls(timeline);
  IntervalList stalls;
  for (NodeIndex index = 0; index < outermost.size(); ++index) {
    const CallNode& node = tree.nodes[index];
    if (node.kind() != RangeKind::runtime || outermost[index] == kNoNode ||
        !is_within(time, *node.record)) {
      continue;
    }
    const auto [verdict, is_new] = blocks.try_emplace(&node.key());
    verdict->second = is_new ? is_blocking_call(node.key()) : verdict->second;
    if (!verdict->second && !copies.contains(index)) {
      continue;
    }
    Interval wait = interval_of(*node.record);
    // torch follows a copy with a synchronisation, and the two are one wait.
    if (verdict->second && copies.contains(index - 1) &&
        tree.nodes[index - 1].parent == node.parent) {
      wait.start_ns = tree.nodes[index - 1].record->start_ns;
    } else {
      ++totals.blocking_calls[tree.nodes[outermost[index]].key().name];
    }
    stalls.add(stall_after(timeline, wait));
  }
  IntervalList busy;
  for (const DeviceWork& work : timeline.work()) {
    busy.add(interval_of(work));
  }
  // The wait for data is a finding of its own.
  totals.idle_after_blocking_ns +=
      (TimeSet(std::move(stalls)) - TimeSet(std::move(busy)) - timeline.data_waits).length();
}

void add_kernel_times(DeviceTotals& totals, const Timeline& timeline, Interval time) {
  const CallTree& tree = timeline.tree;
  ankerl::unordered_dense::map<const Key*, std::int64_t> products;
  for (std::size_t index = 0; index < timeline.work().size(); ++index) {
    const DeviceWork& work = timeline.work()[index];
    totals.devices.insert(work.stream.device);
    const NodeIndex owner = tree.owner_of(tree.launches[index]);
    if (owner != kNoNode && work.key->kind == RangeKind::kernel &&
        is_within(time, *tree.nodes[owner].record) &&
        can_use_tensor_cores(tree.nodes[owner].key().name)) {
      products[work.key] += work.self_ns();
    }
  }
  for (const auto& [kernel, time_ns] : products) {
    totals.product_ns += time_ns;
    totals.tensor_core_ns += is_tensor_core_kernel_name(kernel->name) ? time_ns : 0;
  }
}

}  // namespace

std::vector<StepParts> split_into_parts(const Timeline& timeline) {
  IntervalList kernels;
  IntervalList copies;
  IntervalList fills;
  IntervalList collective_kernels;
  for (std::size_t index = 0; index < timeline.work().size(); ++index) {
    const DeviceWork& work = timeline.work()[index];
    if (work.key->kind == RangeKind::kernel) {
      (timeline.is_communication(index) ? collective_kernels : kernels).add(interval_of(work));
    } else {
      (work.key->kind == RangeKind::copy ? copies : fills).add(interval_of(work));
    }
  }

  std::vector<StepParts> steps;
  IntervalList windows;
  for (const Step& step : timeline.steps) {
    const std::int64_t validation_ns = timeline.validation.length_in(step.window);
    steps.push_back({.total = to_microseconds(step.window.length() - validation_ns)});
    windows.add(step.window);
  }
  TimeSet unclaimed = TimeSet(std::move(windows)) - timeline.validation;
  const auto claim = [&](double StepParts::* part, const TimeSet& covered) {
    const TimeSet claimed = unclaimed & covered;
    for (std::size_t index = 0; index < steps.size(); ++index) {
      steps[index].*part += to_microseconds(claimed.length_in(timeline.steps[index].window));
    }
    unclaimed = unclaimed - claimed;
  };
  claim(&StepParts::kernel, TimeSet(std::move(kernels)));
  claim(&StepParts::memcpy, TimeSet(std::move(copies)));
  claim(&StepParts::memset, TimeSet(std::move(fills)));
  claim(&StepParts::communication, TimeSet(std::move(collective_kernels)));
  claim(&StepParts::communication, timeline.host_collectives);
  claim(&StepParts::runtime, timeline.runtime_calls);
  claim(&StepParts::data_loader, timeline.data_waits);
  claim(&StepParts::cpu_exec, timeline.host_work);
  claim(&StepParts::other, unclaimed);
  return steps;
}

void add_device_totals(StepTotals& totals, const Timeline& timeline, std::size_t first,
                       std::size_t last) {
  const std::vector<StepParts> parts = split_into_parts(timeline);
  const auto add_steps = [&](DeviceTotals& sum, std::size_t begin, std::size_t end) {
    if (begin >= end) {
      return;
    }
    DeviceTotals more;
    for (std::size_t index = begin; index < end; ++index) {
      more.add({.steps = 1, .parts_us = parts[index]});
    }
    const Interval time{timeline.steps[begin].host.start_ns, timeline.steps[end - 1].host.end_ns};
    add_blocking_calls(more, timeline, time);
    add_kernel_times(more, timeline, time);
    sum.add(more);
  };
  const std::size_t later = first + (first < last && timeline.steps[first].number == 0 ? 1 : 0);
  add_steps(totals.first_step_device, first, later);
  add_steps(totals.device, later, last);
}

void DeviceStepQueue::add(const std::shared_ptr<const Segment>& segment, StepTotals& totals) {
  constexpr std::size_t kBytesAtOnce = std::size_t{2} << 20U;
  new_bytes_ += segment->bytes();
  segments_.push_back(without_charge(segment));
  if (new_bytes_ >= kBytesAtOnce) {
    measure(totals, false);
  }
}

void DeviceStepQueue::measure(StepTotals& totals, bool to_the_end) {
  const ProfileData data{.segments = segments_, .device = device_activity_of(segments_)};
  const Timeline timeline(data);
  const std::vector<Step>& steps = timeline.steps;
  new_bytes_ = 0;
  if (steps.empty() || (!steps.front().number && !to_the_end)) {
    segments_.clear();
    return;
  }
  // However far behind the device is, at least half are measured, so that memory stays bounded.
  std::size_t last = steps.size();
  while (!to_the_end && last > steps.size() / 2 &&
         steps[last - 1].window.end_ns >= steps.back().host.end_ns) {
    --last;
  }
  const std::size_t first = first_is_measured_ ? 1 : 0;
  if (last <= first) {
    return;
  }
  add_device_totals(totals, timeline, first, last);
  const auto kept = std::ranges::find(segments_, steps[last - 1].number, &Segment::step);
  segments_.erase(segments_.begin(), kept);
  first_is_measured_ = true;
}

}  // namespace stepscope::detail
