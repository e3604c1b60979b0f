#include "capture/recorder/segment_builder.h"

#include <utility>

namespace stepscope::detail {
namespace {

template <class T>
void move_to_end(std::vector<T>& items, std::vector<T> more) {
  items.insert(items.end(), std::make_move_iterator(more.begin()),
               std::make_move_iterator(more.end()));
}

/// Traces have events in order of end, which is the order that the writer needs for its layout.
void for_each_ended(std::span<const EventRecord> ranges, const auto& visit) {
  std::vector<const EventRecord*> open;
  for (const EventRecord& range : ranges) {
    for (; !open.empty() && open.back()->end_ns <= range.start_ns; open.pop_back()) {
      visit(*open.back());
    }
    if (range.end_ns != kStillOpen) {
      open.push_back(&range);
    }
  }
  for (; !open.empty(); open.pop_back()) {
    visit(*open.back());
  }
}

void add_recorded(Segment& segment, std::span<const AllocationRecord> allocations,
                  std::size_t most) {
  for (const AllocationRecord& allocation : allocations) {
    if (allocation.thread == AllocationRecord::kNotRecorded) {
      continue;
    }
    if (segment.allocations.size() + segment.block_notes.size() < most) {
      (allocation.is_note() ? segment.block_notes : segment.allocations).push_back(allocation);
    } else {
      ++segment.dropped_events;
    }
  }
}

}  // namespace

void SegmentBuilder::add(const SealedCut& cut, std::span<const InferredSpan> inferred,
                         DeviceEvents device) {
  if (cut.point.verdict == Verdict::kept) {
    keep_trial();
  } else if (cut.point.verdict == Verdict::discarded) {
    on_trial_ = {};
  }
  Part& part = cut.point.verdict == Verdict::on_trial ? on_trial_ : kept_;
  Segment& segment = part.segment;
  segment.cut_ranges += cut.cut_ranges;
  if (!store_->keeps_events()) {
    return;
  }
  for (const SealedThread& thread : cut.threads) {
    const bool is_loop_thread =
        cut.point.step && cut.point.step->loop_thread == thread.thread.get();
    add_ranges(thread, is_loop_thread ? inferred : inferred.first(0), segment);
  }
  add_recorded(segment, cut.allocations, store_->most_allocations());
  if (device.keys) {
    for (const EventRun& calls : device.calls) {
      segment.device_bytes += calls.events.size_bytes();
    }
    for (const HeldKey& key : *device.keys) {
      segment.device_bytes += bytes_of(*key);
    }
    segment.device_bytes += device.work.size() * sizeof(DeviceWork);
    move_to_end(segment.runs, std::move(device.calls));
    move_to_end(part.work, std::move(device.work));
    part.work_keys.push_back(std::move(device.keys));
  }
}

void SegmentBuilder::add_ranges(const SealedThread& thread, std::span<const InferredSpan> inferred,
                                Segment& segment) {
  const auto place = logs_.try_emplace(thread.thread, *store_, *keys_, thread.thread).first;
  EventLog& log = place->second;
  log.charge_for_keys(thread.extras.new_key_bytes);
  for_each_ended(thread.ranges, [&](const EventRecord& range) { log.append(range); });
  for (const EventRecord& frame : thread.extras.frames) {
    log.append(frame);
  }
  for (const InferredSpan& span : inferred) {
    HeldKey& key = phase_keys_[static_cast<std::size_t>(span.phase)];
    if (key == nullptr) {
      KeyWords words;
      words.reset(name_of(span.phase), {.kind = RangeKind::phase, .inferred = true});
      key = keys_->intern(words.words());
    }
    log.append({.key = key.get(), .start_ns = span.time.start_ns, .end_ns = span.time.end_ns});
  }
  log.move_to(segment);
  if (thread.is_last) {
    logs_.erase(place);
  }
}

void SegmentBuilder::keep_trial() {
  Part tried = std::exchange(on_trial_, {});
  Segment& segment = kept_.segment;
  move_to_end(segment.runs, std::move(tried.segment.runs));
  add_recorded(segment, tried.segment.block_notes, store_->most_allocations());
  add_recorded(segment, tried.segment.allocations, store_->most_allocations());
  segment.dropped_events += tried.segment.dropped_events;
  segment.device_bytes += tried.segment.device_bytes;
  move_to_end(kept_.work, std::move(tried.work));
  move_to_end(kept_.work_keys, std::move(tried.work_keys));
}

Segment SegmentBuilder::take() {
  Segment segment = std::exchange(kept_.segment, {});
  if (!kept_.work_keys.empty()) {
    const auto device = std::make_shared<Part>(std::exchange(kept_, {}));
    segment.device_work = {device, &device->work};
  }
  return segment;
}

Segment SegmentBuilder::copy(const SealedCut* open) const {
  Segment segment = kept_.segment;
  if (open == nullptr || !store_->keeps_events()) {
    return segment;
  }
  for (const SealedThread& thread : open->threads) {
    const auto storage =
        std::make_shared<std::pair<std::vector<EventRecord>, std::vector<HeldKey>>>();
    std::vector<EventRecord>& events = storage->first;
    for_each_ended(thread.ranges, [&](const EventRecord& range) { events.push_back(range); });
    storage->second = hold_keys_of(events);
    if (!events.empty()) {
      segment.runs.push_back(
          {.thread = thread.thread, .storage = storage, .events = events, .charge = {}});
    }
  }
  add_recorded(segment, open->allocations, store_->most_allocations());
  return segment;
}

}  // namespace stepscope::detail
