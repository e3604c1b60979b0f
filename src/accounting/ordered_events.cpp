#include "accounting/ordered_events.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <stdexcept>

namespace stepscope::detail {
namespace {

/// Of two ranges with the same times, the one recorded later is the outer one.
void sort_outer_first(std::vector<const EventRecord*>& events) {
  if (!std::ranges::is_sorted(events, {}, outer_first)) {
    std::ranges::stable_sort(events, {}, outer_first);
  }
  for (auto first = events.begin(); first != events.end();) {
    const auto last = std::find_if(first + 1, events.end(), [&](const EventRecord* event) {
      return outer_first(event) != outer_first(*first);
    });
    std::reverse(first, last);
    first = last;
  }
}

}  // namespace

std::vector<const EventRecord*> in_order_of_start(std::span<const EventRecord> ranges,
                                                  std::span<const EventRecord> calls) {
  const auto addresses = std::views::transform([](const EventRecord& event) { return &event; });
  std::vector<const EventRecord*> order(ranges.size() + calls.size());
  if (calls.empty()) {
    std::ranges::copy(ranges | addresses, order.begin());
    return order;
  }
  std::ranges::merge(ranges | addresses, calls | addresses, order.begin(), {}, outer_first,
                     outer_first);
  return order;
}

OrderedEvents order_events(const Segments& segments) {
  std::map<std::int64_t, std::vector<const EventRun*>> runs_by_thread;
  std::size_t count = 0;
  for (const auto& segment : segments) {
    count += segment->event_count();
    for (const EventRun& run : segment->runs) {
      runs_by_thread[run.thread->id].push_back(&run);
    }
  }
  if (count >= INT32_MAX) {
    throw std::length_error("stepscope: a rank has more than the limit of 2^31 events");
  }
  OrderedEvents threads;
  for (const std::vector<const EventRun*>& runs : std::views::values(runs_by_thread)) {
    OrderedThread& thread = threads.emplace_back(OrderedThread{.info = runs.front()->thread});
    std::size_t own_count = 0;
    for (const EventRun* run : runs) {
      own_count += run->events.size();
    }
    thread.events.reserve(own_count);
    for (const EventRun* run : runs) {
      for (const EventRecord& event : run->events) {
        if (event.key->kind != RangeKind::frame) {
          thread.events.push_back(&event);
        }
      }
    }
    sort_outer_first(thread.events);
  }
  return threads;
}

}  // namespace stepscope::detail
