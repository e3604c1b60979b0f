#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/block_note.h"
#include "model/key.h"

namespace stepscope::detail {

struct ThreadInfo {
  std::int64_t id = 0;         ///< The system's.
  std::uint64_t torch_id = 0;  ///< What backward nodes name as their forward thread.
  std::string name{};
};

/// One range that has ended. Two fit a cache line.
struct EventRecord {
  static constexpr std::uint64_t kForwardThreadMask = (1U << 15U) - 1;

  const Key* key = nullptr;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  std::int64_t sequence : 47 = -1;        ///< Autograd's sequence number, or a step's number.
  std::uint64_t forward_thread : 15 = 0;  ///< Non-zero only for a backward node.
  std::uint64_t async : 1 = 0;
  /// It turned out to be async only after a step's end, when ranges had been counted inside it.
  std::uint64_t has_children : 1 = 0;
};
static_assert(sizeof(EventRecord) == 32);

/// Fits a torch thread id into `EventRecord::forward_thread`, keeping 0 for "none".
constexpr std::uint64_t short_thread_id(std::uint64_t torch_id) {
  return torch_id == 0 ? 0 : ((torch_id - 1) % EventRecord::kForwardThreadMask) + 1;
}

/// Consecutive events of one thread. They stay where they were recorded: `storage` keeps that
/// memory alive, and any of their keys that the session might otherwise free.
struct EventRun {
  std::shared_ptr<const ThreadInfo> thread;
  std::shared_ptr<const void> storage;
  std::span<const EventRecord> events;
  /// While any run has it, the storage counts against `max_event_bytes`.
  std::shared_ptr<const void> charge;
  std::size_t key_bytes = 0;  ///< Of the keys that are charged with the events.
};

/// One block of memory allocated or, with negative `bytes`, freed. Or a note on a block.
struct AllocationRecord {
  /// In place of the thread, for a block that is only followed because operators are not recorded.
  static constexpr std::int64_t kNotRecorded = INT64_MIN;

  std::int64_t time_ns = 0;
  std::int64_t thread = 0;
  std::int64_t bytes = 0;
  std::int64_t address = 0;
  /// Of the blocks that the profiler has seen. For a note, it is the total before it.
  std::int64_t total_allocated = 0;
  std::int64_t total_reserved = 0;
  std::int64_t device = -1;  ///< -1 is the host.
  HeldKey key{};             ///< Has an allocation's call site, or a note's layer. It may be null.
  BlockNote note = BlockNote::none;
  bool is_older = false;  ///< As in `NotedBlock`.

  [[nodiscard]] bool is_note() const { return note != BlockNote::none; }
};

/// A watched layer.
struct LayerInfo {
  std::string name{};  ///< Its path, with dots.
  std::string type{};
};

/// In the models' order, each before those under it.
using LayerList = std::shared_ptr<const std::vector<LayerInfo>>;

struct DeviceWork;

/// The events that ended in one step, or in one stretch outside any step.
struct Segment {
  std::optional<std::int64_t> step{};
  std::int64_t cycle = 0;
  std::vector<EventRun> runs{};
  std::vector<AllocationRecord> allocations{};  ///< In order of time.
  std::int64_t dropped_events = 0;
  std::int64_t cut_ranges = 0;
  LayerList layers{};
  /// In a session: what these events launched, whenever it ran.
  std::shared_ptr<const std::vector<DeviceWork>> device_work{};
  std::size_t device_bytes = 0;                 ///< Of that, and of the runtime calls.
  std::vector<AllocationRecord> block_notes{};  ///< In order of time.

  [[nodiscard]] std::size_t event_count() const {
    std::size_t count = 0;
    for (const EventRun& run : runs) {
      count += run.events.size();
    }
    return count;
  }

  /// The memory that it takes beside its events, with an allowance for the allocator's own.
  [[nodiscard]] std::size_t overhead_bytes() const {
    return sizeof(Segment) + (runs.capacity() * sizeof(EventRun)) +
           ((allocations.capacity() + block_notes.capacity()) * sizeof(AllocationRecord)) +
           device_bytes + 64;
  }

  [[nodiscard]] std::size_t bytes() const {
    std::size_t bytes = overhead_bytes();
    for (const EventRun& run : runs) {
      bytes += run.events.size_bytes() + run.key_bytes;
    }
    return bytes;
  }
};

using Segments = std::vector<std::shared_ptr<const Segment>>;

/// The same events, which no longer count against `max_event_bytes`.
inline std::shared_ptr<const Segment> without_charge(
    const std::shared_ptr<const Segment>& segment) {
  auto copy = std::make_shared<Segment>(*segment);
  for (EventRun& run : copy->runs) {
    run.charge.reset();
  }
  return copy;
}

}  // namespace stepscope::detail
