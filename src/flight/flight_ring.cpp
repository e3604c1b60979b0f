#include "flight/flight_ring.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include "base/clock.h"
#include "formats/flight/status.h"

namespace stepscope::detail {

FlightRing::FlightRing(const FlightFileOptions& options, std::vector<std::string> type_names)
    : file_(options),
      names_(file_, std::move(type_names),
             [this](std::uint64_t generation) { return drop_records_before(generation); }),
      chunk_is_open_(file_.chunk_count()),
      chunk_closed_in_(file_.chunk_count()) {}

void FlightRing::note_alive(std::int64_t now_ns) {
  std::atomic_ref(header().heartbeat_ns).store(now_ns, std::memory_order_relaxed);
  std::atomic_ref(header().heartbeat_unix_ns).store(Clock::unix_now(), std::memory_order_relaxed);
}

void FlightRing::note_rank(std::int64_t rank, std::int64_t world_size) {
  header().rank = rank;
  header().world_size = world_size;
}

void FlightRing::note_latest_stack(ThreadStack thread) {
  std::string text = threads_json({thread});
  for (; text.size() >= kFlightNamesAt - kFlightStackAt; text = threads_json({thread})) {
    if (thread.frames.empty()) {
      return;
    }
    thread.frames.erase(thread.frames.begin());
  }
  std::copy_n(text.c_str(), text.size() + 1, file_.at<char>(kFlightStackAt));
}

std::optional<std::size_t> FlightRing::take_slot(const FlightThreadName& thread) {
  const std::scoped_lock lock(mutex_);
  // So that idle threads cannot hold all of the ring.
  const std::size_t usable = std::min(kFlightSlots, file_.chunk_count() / 2);
  for (std::size_t index = 0; index < usable; ++index) {
    if (!slot_is_taken_[index]) {
      slot_is_taken_[index] = true;
      slot(index).thread = thread;
      return index;
    }
  }
  ++header().unseen_threads;
  return std::nullopt;
}

void FlightRing::free_slot(std::size_t slot) {
  const std::scoped_lock lock(mutex_);
  this->slot(slot).depth = 0;
  slot_is_taken_[slot] = false;
}

std::size_t FlightRing::take_chunk(const FlightThreadName& thread) {
  const std::scoped_lock lock(mutex_);
  std::size_t chunk = tickets_++ % chunk_is_open_.size();
  while (chunk_is_open_[chunk]) {
    chunk = tickets_++ % chunk_is_open_.size();
  }
  chunk_is_open_[chunk] = true;
  ChunkHeading& taken = heading(chunk);
  header().lost_until_ns = std::max(header().lost_until_ns, taken.closed_ns);
  // A reader believes a chunk only if its ticket is the same before and after.
  std::atomic_ref(taken.ticket).exchange(0);
  taken.count = 0;
  taken.closed_ns = 0;
  taken.thread = thread;
  std::atomic_ref(taken.ticket).exchange(tickets_);
  return chunk;
}

void FlightRing::close_chunk(std::size_t chunk, std::int64_t last_end_ns) {
  const std::scoped_lock lock(mutex_);
  heading(chunk).closed_ns = last_end_ns;
  chunk_is_open_[chunk] = false;
  chunk_closed_in_[chunk] = names_.generation();
}

/// A range is recorded before it leaves its slot, so the slots are read first.
std::vector<bool> FlightRing::drop_records_before(std::uint64_t generation) {
  std::vector<bool> is_in_ring(kFlightNameBytes);
  const auto load = [](std::uint64_t& field) { return std::atomic_ref(field).load(); };
  const std::scoped_lock lock(mutex_);
  for (std::size_t index = 0; index < kFlightSlots; ++index) {
    const std::size_t depth = std::min<std::size_t>(load(slot(index).depth), FlightSlot::kDeepest);
    for (FlightBegin& begin : std::span(slot(index).open).first(depth)) {
      is_in_ring[FlightLabel::name_in(load(begin.label))] = true;
    }
  }
  for (std::size_t chunk = 0; chunk < chunk_is_open_.size(); ++chunk) {
    ChunkHeading& old = heading(chunk);
    if (!chunk_is_open_[chunk] && chunk_closed_in_[chunk] < generation) {
      header().lost_until_ns = std::max(header().lost_until_ns, old.closed_ns);
      std::atomic_ref(old.ticket).exchange(0);
      continue;
    }
    const std::size_t count = std::min<std::size_t>(load(old.count), kRecordsInChunk);
    for (const FlightRecord& record : std::span(records(chunk), count)) {
      is_in_ring[FlightLabel::name_in(record.label)] = true;
    }
  }
  return is_in_ring;
}

}  // namespace stepscope::detail
