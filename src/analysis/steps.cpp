#include "analysis/steps.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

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
  return marks;
}

/// One for each trace: the span of its operators and ranges or, failing those, of its runtime calls
/// or its device work.
std::vector<Step> unmarked_steps(const ProfileData& data, const CallTree& tree) {
  std::vector<std::int64_t> starts = data.unstepped_starts_ns;
  std::ranges::sort(starts);
  std::vector<std::array<std::optional<Interval>, 3>> spans(starts.size() + 1);
  const auto add = [&](std::size_t preference, Interval interval) {
    const auto trace = std::ranges::upper_bound(starts, interval.start_ns) - starts.begin();
    widen(spans[static_cast<std::size_t>(trace)].at(preference), interval);
  };
  for (const CallNode& node : tree.nodes) {
    add(node.kind() <= RangeKind::user ? 0 : 1, interval_of(*node.record));
  }
  for (const DeviceWork& work : data.device.work) {
    add(2, interval_of(work));
  }
  std::vector<Step> steps;
  for (const auto& choices : spans) {
    const auto* span = std::ranges::find_if(choices, &std::optional<Interval>::has_value);
    if (span != choices.end()) {
      steps.push_back({.host = span->value_or(Interval{})});
    }
  }
  return steps;
}

/// One mark inside another is the same step, marked by a framework and by its user.
std::vector<Step> made_disjoint(std::vector<Step> marks) {
  std::ranges::stable_sort(marks, {}, [](const Step& step) { return step.host.start_ns; });
  std::vector<Step> steps;
  std::int64_t end_ns = std::numeric_limits<std::int64_t>::min();
  for (Step& step : marks) {
    if (step.host.end_ns > end_ns) {
      step.host.start_ns = std::max(step.host.start_ns, std::exchange(end_ns, step.host.end_ns));
      step.window = step.host;
      steps.push_back(step);
    }
  }
  return steps;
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
  const std::vector<Step> marks = marked_steps(tree);
  std::vector<Step> steps = made_disjoint(marks.empty() ? unmarked_steps(data, tree) : marks);
  if (!steps.empty()) {
    extend_to_device(steps, data.device.work);
  }
  return steps;
}

bool ends_in_stub(const ProfileData& data, const CallTree& tree, const std::vector<Step>& steps) {
  if (data.run.source != Source::torch_trace || steps.size() < 2 || !steps.back().number) {
    return false;
  }
  const auto operators_in = [&](const Step& step) {
    std::int64_t count = 0;
    for (const CallThread& thread : tree.threads) {
      const auto nodes = std::span(tree.nodes).subspan(thread.begin, thread.end - thread.begin);
      const auto from = [&](std::int64_t time_ns) {
        return std::ranges::lower_bound(nodes, time_ns, {},
                                        [](const CallNode& node) { return node.record->start_ns; });
      };
      count += std::ranges::count(from(step.host.start_ns), from(step.host.end_ns), RangeKind::op,
                                  &CallNode::kind);
    }
    return count;
  };
  const Step& before = steps[steps.size() - 2];
  const std::int64_t usual = operators_in(before);
  return usual > 0 ? operators_in(steps.back()) < (usual + 9) / 10
                   : steps.back().host.length() < before.host.length() / 10;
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
