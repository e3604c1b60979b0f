#include "formats/trace/trace_layout.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "formats/trace/lanes.h"

namespace stepscope::detail {
namespace {

using Events = std::vector<const EventRecord*>;

std::int64_t end_of(const EventRecord* event) {
  return event->end_ns;
}

std::pair<std::int64_t, std::int64_t> inner_first(const EventRecord* event) {
  return {event->end_ns, -event->start_ns};
}

bool is_step(const EventRecord* event) {
  return event->key->kind == RangeKind::step;
}

bool is_frame(const EventRecord* event) {
  return event->key->kind == RangeKind::frame;
}

bool outlasts_its_step(const EventRecord& event, const Events& steps) {
  const auto step = std::ranges::upper_bound(steps, event.start_ns, {}, end_of);
  return step != steps.end() && (*step)->start_ns < event.start_ns &&
         (*step)->end_ns < event.end_ns;
}

/// Moves away each frame that starts inside a range and ends after it, as `__exit__` does, so that
/// it is not the range that has to go.
void take_frames_that_end_ranges(Events& events, Events& misfits) {
  std::vector<const EventRecord**> enclosing;
  for (const EventRecord*& event : std::views::reverse(events)) {
    while (!enclosing.empty() && event->start_ns < (*enclosing.back())->start_ns) {
      const bool crosses = (*enclosing.back())->start_ns < event->end_ns;
      if (crosses && (is_frame(event) || !is_frame(*enclosing.back()))) {
        break;
      }
      if (crosses) {
        misfits.push_back(std::exchange(*enclosing.back(), nullptr));
      }
      enclosing.pop_back();
    }
    if (!event->async && (enclosing.empty() || event->start_ns >= (*enclosing.back())->start_ns)) {
      enclosing.push_back(&event);
    }
  }
  std::erase(events, nullptr);
}

/// Only a request can end on another thread, or cross the step before it.
bool is_tangled(const EventRecord& step, const Events& earlier) {
  return step.async || (!earlier.empty() && step.start_ns > earlier.back()->start_ns &&
                        step.start_ns < earlier.back()->end_ns);
}

/// Removes the events that would break the nesting. A loop's step stays on its thread's track.
Events take_misfits(Events& events) {
  Events steps;
  Events misfits;
  bool has_frames = false;
  std::erase_if(events, [&](const EventRecord* event) {
    has_frames = has_frames || is_frame(event);
    const bool moves = is_step(event) && is_tangled(*event, steps);
    if (is_step(event)) {
      (moves ? misfits : steps).push_back(event);
    }
    return moves;
  });

  if (has_frames) {
    take_frames_that_end_ranges(events, misfits);
  }
  std::vector<std::int64_t> enclosing_starts;
  for (const EventRecord*& event : std::views::reverse(events)) {
    while (!enclosing_starts.empty() && enclosing_starts.back() >= event->end_ns) {
      enclosing_starts.pop_back();
    }
    const bool crosses = !enclosing_starts.empty() && event->start_ns < enclosing_starts.back();
    if (!is_step(event) && (event->async || crosses || outlasts_its_step(*event, steps))) {
      misfits.push_back(std::exchange(event, nullptr));
    } else {
      enclosing_starts.push_back(event->start_ns);
    }
  }
  if (!misfits.empty()) {
    std::erase(events, nullptr);
  }
  return misfits;
}

Events take_inferred(Events& events) {
  Events inferred;
  std::erase_if(events, [&](const EventRecord* event) {
    if (event->key->inferred) {
      inferred.push_back(event);
    }
    return event->key->inferred;
  });
  return inferred;
}

struct SequencedEvent {
  std::uint64_t forward_thread;
  std::int64_t sequence;
  FlowEnd place;

  [[nodiscard]] auto link() const { return std::pair(forward_thread, sequence); }
};

std::vector<Flow> find_flows(const Segments& segments,
                             const std::unordered_set<const EventRecord*>& displaced) {
  std::vector<SequencedEvent> forwards;
  std::vector<SequencedEvent> backwards;
  for (const auto& segment : segments) {
    for (const EventRun& run : segment->runs) {
      const std::uint64_t thread = short_thread_id(run.thread->torch_id);
      for (const EventRecord& event : run.events) {
        if (event.sequence < 0 || event.key->kind != RangeKind::op || displaced.contains(&event)) {
          continue;
        }
        const bool is_backward = event.forward_thread != 0;
        (is_backward ? backwards : forwards)
            .push_back(
                {.forward_thread = is_backward ? event.forward_thread : thread,
                 .sequence = event.sequence,
                 .place = {.track = track_of_thread(run.thread->id), .start_ns = event.start_ns}});
      }
    }
  }

  // Operators share a number until one of them makes a node, so the last to start is the maker.
  std::ranges::sort(forwards, {}, [](const SequencedEvent& event) {
    return std::pair(event.link(), -event.place.start_ns);
  });
  std::vector<Flow> flows;
  for (const SequencedEvent& backward : backwards) {
    const auto forward =
        std::ranges::lower_bound(forwards, backward.link(), {}, &SequencedEvent::link);
    if (forward != forwards.end() && forward->link() == backward.link()) {
      flows.push_back({.forward = forward->place, .backward = backward.place});
    }
  }
  return flows;
}

std::map<std::int64_t, Track> thread_tracks(const Segments& segments) {
  std::map<std::int64_t, Track> tracks;
  for (const auto& segment : segments) {
    for (const EventRun& run : segment->runs) {
      Track& track = tracks[run.thread->id];
      if (track.name.empty()) {
        track.id = track_of_thread(run.thread->id);
        track.name = "thread " + std::to_string(track.id) + " (" + run.thread->name + ")";
      }
      for (const EventRecord& event : run.events) {
        track.events.push_back(&event);
      }
    }
  }
  return tracks;
}

/// For each event of the track, the index of the innermost wanted event round it, or -1.
std::vector<std::int64_t> innermost_round_each(const Track& track,
                                               bool (*is_wanted)(const EventRecord*)) {
  std::vector<std::int64_t> outer(track.events.size());
  std::vector<std::size_t> open;
  for (std::size_t index = outer.size(); index-- > 0;) {
    const EventRecord* event = track.events[index];
    while (!open.empty() && track.events[open.back()]->start_ns > event->start_ns) {
      open.pop_back();
    }
    outer[index] = open.empty() ? -1 : static_cast<std::int64_t>(open.back());
    if (is_wanted(event)) {
      open.push_back(index);
    }
  }
  return outer;
}

}  // namespace

TraceLayout lay_out(const Segments& segments) {
  TraceLayout layout;
  std::unordered_set<const EventRecord*> displaced;
  std::int64_t next_extra_track = kFirstExtraTrack;
  for (auto& [id, track] : thread_tracks(segments)) {
    // They may cross the user's ranges, which must not be the ones to move.
    if (Events inferred = take_inferred(track.events); !inferred.empty()) {
      layout.tracks.push_back({.id = next_extra_track++,
                               .name = track.name + std::string(kInferredTrackSuffix),
                               .events = std::move(inferred)});
    }
    if (!std::ranges::is_sorted(track.events, {}, inner_first)) {
      std::ranges::stable_sort(track.events, {}, inner_first);
    }
    Events misfits = take_misfits(track.events);
    displaced.insert(misfits.begin(), misfits.end());
    const std::string extra_name = track.name + std::string(kExtraTrackSuffix);
    layout.tracks.push_back(std::move(track));
    for (Events& lane : into_lanes(std::move(misfits))) {
      layout.tracks.push_back(
          {.id = next_extra_track++, .name = extra_name, .events = std::move(lane)});
    }
  }
  layout.flows = find_flows(segments, displaced);
  return layout;
}

std::vector<std::int64_t> enclosing_frames(const Track& track) {
  return innermost_round_each(track, is_frame);
}

std::vector<std::int64_t> enclosing_ranges(const Track& track) {
  return innermost_round_each(track, [](const EventRecord* event) {
    return is_operator_or_user_range(event->key->kind) || is_step(event);
  });
}

std::vector<bool> gives_call_site(const Track& track) {
  std::vector<bool> gives(track.events.size());
  Events open;
  for (std::size_t index = gives.size(); index-- > 0;) {
    const EventRecord& event = *track.events[index];
    while (!open.empty() && event.start_ns < open.back()->start_ns) {
      open.pop_back();
    }
    if (const Key* caller = event.key->caller; caller != nullptr && caller->site) {
      gives[index] = open.empty() || open.back()->key->caller != caller;
      if (event.key->kind == RangeKind::op && !event.async) {
        open.push_back(&event);
      }
    }
  }
  return gives;
}

}  // namespace stepscope::detail
