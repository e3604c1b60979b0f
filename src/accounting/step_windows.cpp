#include "accounting/step_windows.h"

#include <algorithm>
#include <map>
#include <optional>

namespace stepscope::detail {
namespace {

/// Work that starts within this of the work before it was queued behind that work.
constexpr std::int64_t kQueuedGapNs = 30'000;

struct StreamEnd {
  std::optional<std::size_t> step{};  ///< That of its latest work, if that is known.
  std::int64_t end_ns = INT64_MIN;
};

std::optional<std::size_t> launching_step(const std::vector<Step>& steps,
                                          const EventRecord& launch) {
  const std::optional<std::size_t> index = step_at(steps, launch.start_ns);
  return index && launch.end_ns <= steps[*index].host.end_ns ? index : std::nullopt;
}

/// Work with no launch in the trace is from the last step to have begun, unless it may have been
/// queued by an earlier one.
std::optional<std::size_t> step_without_launch(const std::vector<Step>& steps,
                                               const DeviceWork& work, const StreamEnd& before) {
  const auto next = std::ranges::upper_bound(steps, work.start_ns, {},
                                             [](const Step& step) { return step.host.start_ns; });
  if (next == steps.begin() || work.start_ns > std::prev(next)->window.end_ns + kQueuedGapNs) {
    return std::nullopt;
  }
  const auto index = static_cast<std::size_t>(next - steps.begin()) - 1;
  const bool was_idle = index > 0 && before.end_ns < work.start_ns - kQueuedGapNs;
  return before.step == index || was_idle ? std::optional(index) : std::nullopt;
}

std::int64_t median_window_ns(std::span<const Step> steps) {
  std::vector<std::int64_t> lengths;
  for (const Step& step : steps) {
    lengths.push_back(step.window.length());
  }
  std::ranges::sort(lengths);
  return lengths.empty() ? 0 : lengths[lengths.size() / 2];
}

/// The first step starts when work from before it has ended. Work with no launch that starts in
/// the step may be that, or the step's own, so it never makes the step shorter than its time on the
/// host or a usual step.
void start_after_earlier_work(std::vector<Step>& steps, const std::vector<const DeviceWork*>& work,
                              std::int64_t first_start_ns) {
  Interval& window = steps.front().window;
  const std::int64_t least_ns =
      std::max(steps.front().host.length(), median_window_ns(std::span(steps).subspan(1)));
  for (const DeviceWork* piece : work) {
    if (piece->end_ns <= first_start_ns) {
      const bool is_surely_earlier =
          piece->launch.record != nullptr || piece->start_ns < steps.front().host.start_ns;
      const std::int64_t latest_ns = window.end_ns - (is_surely_earlier ? 0 : least_ns);
      window.start_ns = std::max(window.start_ns, std::min(piece->end_ns, latest_ns));
    }
  }
}

}  // namespace

void extend_to_device(std::vector<Step>& steps, const std::vector<DeviceWork>& all_work) {
  std::optional<std::int64_t> first_start_ns;
  std::vector<const DeviceWork*> unclaimed;
  std::map<StreamId, StreamEnd> streams;
  for (const DeviceWork& work : all_work) {
    StreamEnd& stream = streams[work.stream];
    const std::optional<std::size_t> index = work.launch.record != nullptr
                                                 ? launching_step(steps, *work.launch.record)
                                                 : step_without_launch(steps, work, stream);
    stream = {.step = index, .end_ns = std::max(stream.end_ns, work.end_ns)};
    if (!index) {
      unclaimed.push_back(&work);
      continue;
    }
    steps[*index].window.end_ns = std::max(steps[*index].window.end_ns, work.end_ns);
    if (*index == 0 && !first_start_ns) {
      first_start_ns = work.start_ns;
    }
  }
  std::int64_t free_ns = steps.front().host.start_ns;
  for (Step& step : steps) {
    step.window.start_ns = std::max(step.window.start_ns, free_ns);
    free_ns = step.window.end_ns = std::max(step.window.end_ns, step.window.start_ns);
  }
  if (first_start_ns) {
    start_after_earlier_work(steps, unclaimed, *first_start_ns);
  }
}

std::optional<std::size_t> step_on_device_at(const std::vector<Step>& steps, std::int64_t time_ns) {
  if (!steps.empty() && steps.front().is_request) {
    return step_at(steps, time_ns);
  }
  const auto step = std::ranges::upper_bound(steps, time_ns, {},
                                             [](const Step& each) { return each.window.end_ns; });
  return step != steps.end() && step->window.start_ns <= time_ns
             ? std::optional(static_cast<std::size_t>(step - steps.begin()))
             : std::nullopt;
}

}  // namespace stepscope::detail
