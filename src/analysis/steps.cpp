#include "analysis/steps.h"

#include <algorithm>
#include <limits>

namespace stepscope::detail {
namespace {

void widen(std::optional<Interval>& span, Interval more) {
  span = Interval{.start_ns = std::min(span.value_or(more).start_ns, more.start_ns),
                  .end_ns = std::max(span.value_or(more).end_ns, more.end_ns)};
}

std::vector<Step> marked_steps(const CallTree& tree) {
  std::vector<Step> marks;
  for (const CallNode& node : tree.nodes) {
    if (node.kind() == RangeKind::step) {
      marks.push_back({.number = std::int64_t{node.record->sequence},
                       .host = interval_of(*node.record),
                       .aside_ns = node.left_out_ns});
    }
  }
  std::ranges::stable_sort(marks, {}, [](const Step& step) { return step.host.start_ns; });
  std::vector<Step> steps;
  for (Step& step : marks) {
    // One mark inside another is the same step, marked by a framework and by its user.
    if (steps.empty() || step.host.end_ns > steps.back().host.end_ns) {
      step.host.start_ns = std::max(step.host.start_ns,
                                    steps.empty() ? step.host.start_ns : steps.back().host.end_ns);
      steps.push_back(step);
    }
  }
  return steps;
}

/// Of the operators and ranges or, failing those, of runtime calls or device work.
std::optional<Interval> span_of_activity(const ProfileData& data, const CallTree& tree) {
  std::optional<Interval> operators;
  std::optional<Interval> calls;
  for (const CallNode& node : tree.nodes) {
    widen(node.kind() <= RangeKind::user ? operators : calls, interval_of(*node.record));
  }
  if (operators || calls) {
    return operators ? operators : calls;
  }
  for (const DeviceWork& work : data.device.work) {
    widen(calls, interval_of(work));
  }
  return calls;
}

void extend_to_device(std::vector<Step>& steps, const std::vector<DeviceWork>& all_work) {
  std::int64_t first_start_ns = std::numeric_limits<std::int64_t>::max();
  std::vector<std::int64_t> unclaimed_ends;
  for (const DeviceWork& work : all_work) {
    const EventRecord* launch = work.launch.record;
    const auto index = launch != nullptr ? step_at(steps, launch->start_ns) : std::nullopt;
    if (!index || launch->end_ns > steps[*index].host.end_ns) {
      unclaimed_ends.push_back(work.end_ns);
      continue;
    }
    steps[*index].window.end_ns = std::max(steps[*index].window.end_ns, work.end_ns);
    first_start_ns = *index == 0 ? std::min(first_start_ns, work.start_ns) : first_start_ns;
  }
  std::int64_t free_ns = steps.front().host.start_ns;
  if (first_start_ns != std::numeric_limits<std::int64_t>::max()) {
    for (const std::int64_t end_ns : unclaimed_ends) {
      free_ns = end_ns <= first_start_ns ? std::max(free_ns, end_ns) : free_ns;
    }
  }
  for (Step& step : steps) {
    step.window.start_ns = std::max(step.window.start_ns, free_ns);
    free_ns = step.window.end_ns = std::max(step.window.end_ns, step.window.start_ns);
  }
}

}  // namespace

std::vector<Step> find_steps(const ProfileData& data, const CallTree& tree) {
  std::vector<Step> steps = marked_steps(tree);
  if (steps.empty()) {
    const std::optional<Interval> span = span_of_activity(data, tree);
    if (!span) {
      return steps;
    }
    steps.push_back({.host = *span});
  }
  for (Step& step : steps) {
    step.window = step.host;
  }
  extend_to_device(steps, data.device.work);
  return steps;
}

std::optional<std::size_t> step_at(const std::vector<Step>& steps, std::int64_t time_ns) {
  const auto next = std::ranges::upper_bound(steps, time_ns, {},
                                             [](const Step& step) { return step.host.start_ns; });
  if (next == steps.begin() || std::prev(next)->host.end_ns < time_ns) {
    return std::nullopt;
  }
  return static_cast<std::size_t>(next - steps.begin()) - 1;
}

}  // namespace stepscope::detail
