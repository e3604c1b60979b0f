#include "flight/wording.h"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "base/text.h"

namespace stepscope::detail {
namespace {

const Key* last_operator_of(const FlightTrack& track) {
  const FlightEvent* last = nullptr;
  for (const FlightEvent& event : track.events) {
    if (event.key->kind == RangeKind::op && !event.is_open &&
        (last == nullptr || event.end_ns > last->end_ns)) {
      last = &event;
    }
  }
  return last != nullptr ? last->key : nullptr;
}

std::string spoken_name(const FlightEvent& event, bool with_shapes) {
  return event.step >= 0 ? "step " + std::to_string(event.step)
                         : spoken_name(*event.key, with_shapes);
}

}  // namespace

std::string spoken_time(double nanoseconds) {
  return format_duration(std::chrono::duration<double, std::nano>(nanoseconds));
}

std::string spoken_name(const Key& key, bool with_shapes) {
  constexpr std::size_t kWidest = 120;
  const std::string name = shortened(printable(key.name), kWidest);
  switch (key.kind) {
    case RangeKind::phase:
      return "the phase \"" + name + '"';
    case RangeKind::hook:
      return "the hook " + name;
    case RangeKind::user:
      return "the range \"" + name + '"';
    case RangeKind::validation:
      return "a validation pass";
    default:
      break;
  }
  const bool has_tensors =
      std::ranges::any_of(key.inputs, [](const Input& input) { return !input.shape.empty(); });
  return with_shapes && has_tensors
             ? name + " " + shortened(format_item(key.input_shapes()), kWidest)
             : name;
}

std::string slow_step_cause(std::int64_t step, Duration time, Duration norm) {
  return "Step " + std::to_string(step) + " took " + format_duration(time) +
         ", against a norm of " + format_duration(norm) + '.';
}

std::vector<FlightEvent> open_ranges(const FlightTrack& track) {
  std::vector<FlightEvent> open;
  std::ranges::copy_if(track.events, std::back_inserter(open), &FlightEvent::is_open);
  return open;
}

std::vector<std::string> what_was_running(const FlightLog& log) {
  std::vector<std::string> sentences;
  for (const auto& [id, track] : log.threads) {
    const std::vector<FlightEvent> open = open_ranges(track);
    if (open.empty()) {
      continue;
    }
    std::string sentence = "Thread " + std::to_string(id) + " (" + printable(track.thread->name) +
                           ") had been in " + spoken_name(open.back(), true);
    // A dead process's end is known only roughly, so its last range may show no time.
    if (const std::int64_t time_ns = open.back().time_ns(); time_ns > 0) {
      sentence += " for " + spoken_time(static_cast<double>(time_ns));
    }
    for (const FlightEvent& outer : open | std::views::reverse | std::views::drop(1)) {
      sentence += ", in " + spoken_name(outer, false);
    }
    const bool knows_last = log.has_all_operators() && open.back().key->kind != RangeKind::op;
    const Key* last = knows_last ? last_operator_of(track) : nullptr;
    sentences.push_back(
        sentence + (last != nullptr ? "; its last operator was " + spoken_name(*last) : "") + ".");
  }
  return sentences;
}

const Key* last_operator(const FlightLog& log) {
  return log.steps.empty() || log.steps.back().event.lacks_operators
             ? nullptr
             : last_operator_of(log.threads.at(log.steps.back().thread));
}

}  // namespace stepscope::detail
