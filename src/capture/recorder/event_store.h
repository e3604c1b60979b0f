#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

#include "model/segment.h"

namespace stepscope::detail {

/// Holds a session's events under `max_event_bytes`, as a ring of whole steps: it hands out the
/// blocks that threads fill, and lets go of the oldest segments when it needs the room.
class EventStore {
 public:
  explicit EventStore(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  [[nodiscard]] bool keeps_events() const { return max_bytes_ > 0; }
  [[nodiscard]] std::size_t max_bytes() const { return max_bytes_; }
  void set_max_bytes(std::size_t bytes) { max_bytes_ = bytes; }
  /// The most events that one block should hold.
  [[nodiscard]] std::size_t largest_block() const;

  /// The most allocations that one segment should hold.
  [[nodiscard]] std::size_t most_allocations() const {
    return max_bytes_ / 4 / sizeof(AllocationRecord);
  }

  struct Block {
    std::shared_ptr<EventRecord> storage;
    std::shared_ptr<const void> charge;
  };
  /// Empty if there is no room even after evicting, unless `must_fit`.
  Block allocate(std::size_t count, bool must_fit);
  /// A block's `charge`, with `bytes` more that count against the limit as long as it does.
  std::shared_ptr<const void> add_to_charge(std::shared_ptr<const void> charge, std::size_t bytes);

  void retain(std::shared_ptr<const Segment> segment);
  [[nodiscard]] Segments retained() const;
  [[nodiscard]] std::int64_t evicted_events() const { return evicted_events_; }

 private:
  bool make_room(std::size_t bytes);

  std::size_t max_bytes_;
  /// Shared with the blocks, which the writer may hold for longer than this lives.
  std::shared_ptr<std::atomic<std::size_t>> block_bytes_ =
      std::make_shared<std::atomic<std::size_t>>(0);
  std::atomic<std::int64_t> evicted_events_{0};

  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<const Segment>> segments_;
  std::size_t overhead_bytes_ = 0;
};

}  // namespace stepscope::detail
