#include "formats/trace/trace_assembly.h"

#include <algorithm>
#include <limits>

#include "base/text.h"
#include "formats/headings.h"
#include "formats/json/refusal.h"
#include "formats/json/tokens.h"
#include "formats/trace/device_links.h"
#include "formats/trace/host_threads.h"

namespace stepscope::detail {
namespace {

/// Calls `visit` with the start and end of every event.
void for_each_time(std::vector<RawTrack>& tracks, const auto& visit) {
  for (RawTrack& track : tracks) {
    for (RawSlice& slice : track.slices) {
      visit(slice.record.start_ns, slice.record.end_ns);
    }
    for (RawWork& event : track.work) {
      visit(event.work.start_ns, event.work.end_ns);
    }
    for (AllocationRecord& allocation : track.allocations) {
      std::int64_t end_ns = allocation.time_ns;
      visit(allocation.time_ns, end_ns);
    }
  }
}

/// Kineto writes 0 for a time that it has lost. It shows by lying far before all the others.
std::int64_t drop_zeroed_times(std::vector<RawTrack>& tracks) {
  constexpr std::int64_t kFarNs = std::int64_t{3600} * 1'000'000'000;
  std::int64_t zeros = 0;
  std::int64_t first_other_ns = kLargestNumber;
  for_each_time(tracks, [&](std::int64_t start_ns, std::int64_t /*end_ns*/) {
    zeros += start_ns == 0 ? 1 : 0;
    first_other_ns = start_ns == 0 ? first_other_ns : std::min(first_other_ns, start_ns);
  });
  if (zeros == 0 || first_other_ns < kFarNs || first_other_ns == kLargestNumber) {
    return 0;
  }
  for (RawTrack& track : tracks) {
    std::erase_if(track.slices, [](const auto& slice) { return slice.record.start_ns == 0; });
    std::erase_if(track.work, [](const auto& event) { return event.work.start_ns == 0; });
    std::erase_if(track.allocations, [](const auto& event) { return event.time_ns == 0; });
  }
  return zeros;
}

void move_to_unix_time(std::vector<RawTrack>& tracks, RecordedFile& file) {
  std::int64_t first_ns = std::numeric_limits<std::int64_t>::max();
  std::int64_t last_ns = std::numeric_limits<std::int64_t>::min();
  for_each_time(tracks, [&](std::int64_t& start_ns, std::int64_t& end_ns) {
    start_ns += file.base_ns;
    end_ns += file.base_ns;
    first_ns = std::min(first_ns, start_ns);
    last_ns = std::max(last_ns, end_ns);
    ++file.event_count;
  });
  if (file.event_count == 0) {
    first_ns = last_ns = std::max<std::int64_t>(file.base_ns, 0);
  }
  if (first_ns < -kLargestNumber / 2 || last_ns > kLargestNumber) {
    throw Refusal("its times lie outside the years 1897 to 2116; ts must be in microseconds");
  }
  file.data.run.start_ns = first_ns;
  file.end_ns = last_ns;
}

/// Has a segment for each step, and one for the stretch before, between and after them.
class SegmentCutter {
 public:
  explicit SegmentCutter(std::vector<const EventRecord*> steps)
      : steps_(std::move(steps)), segments_((2 * steps_.size()) + 1) {
    std::ranges::sort(steps_, {}, &EventRecord::end_ns);
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      segments_[(2 * index) + 1].step = std::int64_t{steps_[index]->sequence};
    }
  }

  void add(const HostThread& thread) {
    for (std::span<const EventRecord> rest = *thread.events; !rest.empty();) {
      const std::size_t slot = slot_at(rest.front().end_ns);
      const auto end = std::ranges::find_if(
          rest, [&](const EventRecord& event) { return slot_at(event.end_ns) != slot; });
      segments_[slot].runs.push_back({.thread = thread.info,
                                      .storage = thread.events,
                                      .events = {rest.begin(), end},
                                      .charge = {}});
      rest = {end, rest.end()};
    }
    for (const AllocationRecord& allocation : thread.allocations) {
      Segment& segment = segments_[slot_at(allocation.time_ns)];
      (allocation.is_note() ? segment.block_notes : segment.allocations).push_back(allocation);
    }
  }

  Segments finish() {
    Segments used;
    for (Segment& segment : segments_) {
      if (!segment.runs.empty() || !segment.allocations.empty()) {
        std::ranges::stable_sort(segment.allocations, {}, &AllocationRecord::time_ns);
        std::ranges::stable_sort(segment.block_notes, {}, &AllocationRecord::time_ns);
        used.push_back(std::make_shared<const Segment>(std::move(segment)));
      }
    }
    return used;
  }

 private:
  [[nodiscard]] std::size_t slot_at(std::int64_t time_ns) const {
    const auto step = std::ranges::lower_bound(steps_, time_ns, {}, &EventRecord::end_ns);
    const bool is_inside = step != steps_.end() && (*step)->start_ns <= time_ns;
    return (2 * static_cast<std::size_t>(step - steps_.begin())) + (is_inside ? 1 : 0);
  }

  std::vector<const EventRecord*> steps_;
  std::vector<Segment> segments_;
};

void cut_into_segments(const std::vector<HostThread>& threads, RecordedFile& file) {
  std::vector<const EventRecord*> steps;
  for (const HostThread& thread : threads) {
    for (const EventRecord& event : *thread.events) {
      if (event.key->kind == RangeKind::step) {
        steps.push_back(&event);
        file.step_starts_ns.push_back(event.start_ns);
        file.step_numbers.insert(event.sequence);
      }
    }
  }
  file.data.steps = file.data.recorded_steps = std::ssize(steps);
  if (steps.empty()) {
    file.data.unstepped_starts_ns.push_back(file.data.run.start_ns);
  }
  SegmentCutter cutter(std::move(steps));
  for (const HostThread& thread : threads) {
    cutter.add(thread);
  }
  file.data.segments = cutter.finish();
}

}  // namespace

RecordedFile assemble_trace(Metadata members, std::vector<RawTrack> tracks, KeyPool& keys,
                            const ReadOptions& options) {
  RecordedFile file = read_trace_heading(std::move(members));
  for (const RawTrack& track : tracks) {
    file.pids.insert(track.pid);
  }
  if (const std::int64_t zeros = file.written_by_us ? 0 : drop_zeroed_times(tracks); zeros > 0) {
    file.has_zeroed_times = true;
    file.data.losses.damaged_events += zeros;
    file.data.notices.push_back(counted(zeros, "event") + " with a timestamp of 0 left out");
  }
  move_to_unix_time(tracks, file);
  const std::vector<HostThread> threads = make_host_threads(tracks, file, keys, options);
  file.data.device = link_device_events(tracks, threads, keys);
  cut_into_segments(threads, file);
  return file;
}

}  // namespace stepscope::detail
