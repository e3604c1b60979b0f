#include "formats/trace/callers.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

namespace stepscope::detail {
namespace {

using Callers = std::vector<const Key*>;
using CallersBySequence = std::unordered_map<std::int64_t, const Key*>;

/// Empty if the thread has no frames. The frames get their own callers on the way.
Callers enclosing_frames(std::vector<EventRecord>& events, KeyPool& keys, bool finds_layers) {
  const auto is_frame = [](const EventRecord& event) {
    return event.key->kind == RangeKind::frame;
  };
  if (std::ranges::none_of(events, is_frame)) {
    return {};
  }
  Callers callers(events.size());
  std::vector<const EventRecord*> open;
  for (auto first = events.begin(); first != events.end();) {
    // A frame encloses whatever starts with it, even a range that outlasts it.
    const auto last = std::find_if(first, events.end(), [&](const EventRecord& event) {
      return event.start_ns != first->start_ns;
    });
    while (!open.empty() && open.back()->end_ns <= first->start_ns) {
      open.pop_back();
    }
    std::vector<EventRecord*> frames;
    for (auto event = last; event != first;) {
      if (is_frame(*--event)) {
        frames.push_back(&*event);
      }
    }
    std::ranges::stable_sort(frames, std::greater{}, &EventRecord::end_ns);
    for (EventRecord* frame : frames) {
      frame->key =
          keys.with_caller(frame->key, open.empty() ? nullptr : open.back()->key, finds_layers);
      open.push_back(frame);
    }
    for (; first != last; ++first) {
      callers[static_cast<std::size_t>(first - events.begin())] =
          open.empty() ? nullptr : open.back()->key;
    }
  }
  return callers;
}

void give_callers(std::vector<EventRecord>& events, const Callers& callers,
                  const CallersBySequence& forward_callers, KeyPool& keys, bool finds_layers) {
  std::int64_t backward_end_ns = std::numeric_limits<std::int64_t>::min();
  const Key* backward_caller = nullptr;
  for (std::size_t index = 0; index < events.size(); ++index) {
    EventRecord& event = events[index];
    // In our traces, the range round a node does not repeat the node's numbers.
    const bool wraps_next =
        index + 1 < events.size() && event.key->name.starts_with(kBackwardRangePrefix);
    const EventRecord& node = event.forward_thread == 0 && wraps_next ? events[index + 1] : event;
    if (node.forward_thread != 0 && event.start_ns >= backward_end_ns) {
      if (const auto forward = forward_callers.find(node.sequence);
          forward != forward_callers.end()) {
        backward_end_ns = event.end_ns;
        backward_caller = forward->second;
      }
    }
    const Key* own_caller = callers.empty() ? nullptr : callers[index];
    if (is_operator_or_user_range(event.key->kind) || event.key->kind == RangeKind::runtime) {
      event.key = keys.with_caller(
          event.key, event.start_ns < backward_end_ns ? backward_caller : own_caller, finds_layers);
    }
  }
}

/// Our traces leave out a call site that is the same as that of the operator round the call.
void inherit_call_sites(std::vector<EventRecord>& events, KeyPool& keys) {
  std::vector<const EventRecord*> open;
  for (EventRecord& event : events) {
    while (!open.empty() && open.back()->end_ns < std::max(event.end_ns, event.start_ns + 1)) {
      open.pop_back();
    }
    const Key& key = *event.key;
    if (key.caller == nullptr && !open.empty() && !event.async &&
        (is_operator_or_user_range(key.kind) || key.kind == RangeKind::runtime)) {
      event.key = keys.with_caller(&key, open.back()->key->caller);
    } else if (key.caller != nullptr && key.caller->site && key.kind == RangeKind::op &&
               !event.async) {
      open.push_back(&event);
    }
  }
}

}  // namespace

void assign_callers(std::vector<HostThread>& threads, KeyPool& keys, bool finds_layers) {
  std::vector<Callers> callers;
  CallersBySequence forward_callers;
  for (HostThread& thread : threads) {
    inherit_call_sites(*thread.events, keys);
    const Callers& own = callers.emplace_back(enclosing_frames(*thread.events, keys, finds_layers));
    for (std::size_t index = 0; index < own.size(); ++index) {
      const EventRecord& event = (*thread.events)[index];
      if (event.key->kind == RangeKind::op && event.sequence >= 0 && event.forward_thread == 0) {
        // Operators share a number until one of them makes a node, so the last is the maker.
        forward_callers[event.sequence] = own[index];
      }
    }
  }
  for (std::size_t number = 0; number < threads.size(); ++number) {
    give_callers(*threads[number].events, callers[number], forward_callers, keys, finds_layers);
  }
}

}  // namespace stepscope::detail
