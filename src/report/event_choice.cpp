#include "report/event_choice.h"

#include <algorithm>
#include <chrono>

#include "base/text.h"

namespace stepscope::detail {

EventChoice::EventChoice(std::vector<Interval> events, std::vector<const EventRecord*> steps,
                         std::size_t most)
    : event_count_(events.size()) {
  if (events.size() <= most) {
    return;
  }
  // The slowest step, and then those from the middle of the run on, in half of the room.
  std::ranges::sort(events, {}, &Interval::start_ns);
  std::ranges::sort(steps, {}, &EventRecord::start_ns);
  std::ranges::rotate(steps, steps.begin() + (std::ssize(steps) / 2));
  if (!steps.empty()) {
    const auto slowest = std::ranges::max_element(
        steps, {}, [](const EventRecord* step) { return interval_of(*step).length(); });
    std::rotate(steps.begin(), slowest, slowest + 1);
  }
  std::size_t used = 0;
  for (const EventRecord* step : steps) {
    used += static_cast<std::size_t>(
        std::ranges::lower_bound(events, step->end_ns, {}, &Interval::start_ns) -
        std::ranges::lower_bound(events, step->start_ns, {}, &Interval::start_ns));
    if (used > most / 2) {
      break;
    }
    whole_steps_.push_back(step);
  }
  std::ranges::sort(whole_steps_, {}, &EventRecord::start_ns);

  std::erase_if(events, [&](Interval event) { return is_in_whole_step(event); });
  const std::size_t room = most - std::min(event_count_ - events.size(), most);
  const auto first_left_out = events.begin() + static_cast<std::ptrdiff_t>(room);
  std::ranges::nth_element(events, first_left_out, std::greater{}, &Interval::length);
  longer_than_ns_ = first_left_out->length();
}

bool EventChoice::is_in_whole_step(Interval event) const {
  const auto later =
      std::ranges::upper_bound(whole_steps_, event.start_ns, {}, &EventRecord::start_ns);
  return later != whole_steps_.begin() && event.start_ns < (*std::prev(later))->end_ns;
}

std::string EventChoice::sentence(std::size_t kept) const {
  if (kept == event_count_) {
    return {};
  }
  std::vector<std::int64_t> numbers;
  numbers.reserve(whole_steps_.size());
  for (const EventRecord* step : whole_steps_) {
    numbers.push_back(step->sequence);
  }
  constexpr std::size_t kLongestList = 80;
  return "The timeline has " + std::to_string(kept) + " of " + std::to_string(event_count_) +
         " events: " +
         (numbers.empty() ? ""
                          : "all of " + shortened(describe_numbers("step", numbers), kLongestList) +
                                ", and elsewhere ") +
         "those longer than " + format_duration(std::chrono::nanoseconds(longer_than_ns_)) +
         ". Tables and findings count all of them.";
}

}  // namespace stepscope::detail
