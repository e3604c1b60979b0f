#include "accounting/steps.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "accounting/step_windows.h"
#include "model/roles.h"

namespace stepscope::detail {
namespace {

void widen(std::optional<Interval>& span, Interval more) {
  span = Interval{.start_ns = std::min(span.value_or(more).start_ns, more.start_ns),
                  .end_ns = std::max(span.value_or(more).end_ns, more.end_ns)};
}

std::vector<Step> marked_steps(const OrderedEvents& events) {
  std::vector<Step> marks;
  for (const OrderedThread& thread : events) {
    for (const EventRecord* event : thread.events) {
      if (event->key->kind == RangeKind::step) {
        marks.push_back({.number = std::int64_t{event->sequence},
                         .host = interval_of(*event),
                         .loop_thread = thread.info.get(),
                         .mark = event});
      }
    }
  }
  return marks;
}

Ranges ranges_in(const OrderedThread& thread, Interval time) {
  const auto from = [&](std::int64_t time_ns) {
    return std::ranges::lower_bound(thread.events, time_ns, {}, &EventRecord::start_ns);
  };
  return {from(time.start_ns), from(time.end_ns)};
}

/// With no marks to say, it is the thread that has inferred phases or, failing that, the one that
/// runs most operators with gradients on, or most of any kind.
const ThreadInfo* likeliest_loop_thread(const OrderedEvents& events, Interval time) {
  const ThreadInfo* likeliest = nullptr;
  std::array<std::int64_t, 3> best{};
  for (const OrderedThread& thread : events) {
    std::array<std::int64_t, 3> signs{};
    for (const EventRecord* event : ranges_in(thread, time)) {
      signs[0] += event->key->inferred ? 1 : 0;
      signs[1] += event->sequence >= 0 && event->forward_thread == 0 ? 1 : 0;
      ++signs[2];
    }
    if (signs > best && !thread.info->name.starts_with(kLoaderThreadPrefix)) {
      best = signs;
      likeliest = thread.info.get();
    }
  }
  return likeliest;
}

/// One for each trace: the span of its operators and ranges or, failing those, of its runtime calls
/// or its device work.
std::vector<Step> unmarked_steps(const ProfileData& data, const OrderedEvents& events) {
  std::vector<std::int64_t> starts = data.unstepped_starts_ns;
  std::ranges::sort(starts);
  std::vector<std::array<std::optional<Interval>, 3>> spans(starts.size() + 1);
  const auto add = [&](std::size_t preference, Interval interval) {
    const auto trace = std::ranges::upper_bound(starts, interval.start_ns) - starts.begin();
    widen(spans[static_cast<std::size_t>(trace)].at(preference), interval);
  };
  for (const OrderedThread& thread : events) {
    for (const EventRecord* event : thread.events) {
      if (event->key->kind != RangeKind::phase) {
        add(is_operator_or_user_range(event->key->kind) ? 0 : 1, interval_of(*event));
      }
    }
  }
  for (const DeviceWork& work : data.device.work) {
    add(2, interval_of(work));
  }
  std::vector<Step> steps;
  for (const auto& choices : spans) {
    const auto* span = std::ranges::find_if(choices, &std::optional<Interval>::has_value);
    if (span != choices.end()) {
      const Interval host = span->value_or(Interval{});
      steps.push_back({.host = host, .loop_thread = likeliest_loop_thread(events, host)});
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
      step.time.whole_ns = step.host.length();
      steps.push_back(step);
    }
  }
  return steps;
}

std::vector<Step> as_requests(std::vector<Step> marks) {
  std::ranges::stable_sort(marks, {}, [](const Step& step) { return step.host.start_ns; });
  for (Step& step : marks) {
    step.window = step.host;
    step.time.whole_ns = step.host.length();
    step.is_request = true;
  }
  return marks;
}

bool is_stub(const Step& last, const Step& before, const OrderedEvents& events) {
  const auto operators_in = [&](const Step& step) {
    std::int64_t count = 0;
    for (const OrderedThread& thread : events) {
      count += std::ranges::count(ranges_in(thread, step.host), RangeKind::op,
                                  [](const EventRecord* event) { return event->key->kind; });
    }
    return count;
  };
  const std::int64_t usual = operators_in(before);
  return usual > 0 ? operators_in(last) < (usual + 9) / 10
                   : last.host.length() < before.host.length() / 10;
}

}  // namespace

std::vector<Step> find_steps(const ProfileData& data, const OrderedEvents& events) {
  const std::vector<Step> marks = marked_steps(events);
  if (data.run.has_requests && !marks.empty()) {
    return as_requests(marks);
  }
  std::vector<Step> steps = made_disjoint(marks.empty() ? unmarked_steps(data, events) : marks);
  if (!steps.empty()) {
    extend_to_device(steps, data.device.work);
  }
  if (data.run.source == Source::torch_trace && steps.size() > 1 && !marks.empty()) {
    steps.back().is_stub = is_stub(steps.back(), steps[steps.size() - 2], events);
  }
  return steps;
}

std::vector<Step> find_steps(const ProfileData& data, const CallTree& tree) {
  std::vector<Step> steps = find_steps(data, tree.events);
  for (Step& step : steps) {
    if (const auto known = tree.step_times.find(step.mark); known != tree.step_times.end()) {
      step.time = known->second;
      step.time.whole_ns = step.host.length();
    }
  }
  return steps;
}

std::optional<std::size_t> step_at(const std::vector<Step>& steps, std::int64_t time_ns) {
  const auto next = std::ranges::upper_bound(steps, time_ns, {},
                                             [](const Step& step) { return step.host.start_ns; });
  constexpr std::ptrdiff_t kMostOverlapping = 256;
  for (auto step = next; step != steps.begin() && next - step < kMostOverlapping;) {
    if ((--step)->host.end_ns >= time_ns) {
      return static_cast<std::size_t>(step - steps.begin());
    }
    if (!step->is_request) {
      break;
    }
  }
  return std::nullopt;
}

}  // namespace stepscope::detail
