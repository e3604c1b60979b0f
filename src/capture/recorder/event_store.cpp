#include "capture/recorder/event_store.h"

#include <algorithm>
#include <utility>

namespace stepscope::detail {

std::size_t EventStore::largest_block() const {
  // Each thread keeps one block half used, so a small buffer needs small blocks.
  constexpr std::size_t kLeastBlocks = 32;
  return std::clamp<std::size_t>(max_bytes_ / sizeof(EventRecord) / kLeastBlocks, 4, 2048);
}

EventStore::Block EventStore::allocate(std::size_t count, bool must_fit) {
  constexpr std::size_t kBookkeepingBytes = 128;
  const std::size_t bytes = (count * sizeof(EventRecord)) + kBookkeepingBytes;
  const std::scoped_lock lock(mutex_);
  if (!make_room(bytes) && !must_fit) {
    return {};
  }
  EventRecord* block = std::allocator<EventRecord>().allocate(count);
  *block_bytes_ += bytes;
  return {.storage = {block,
                      [count](EventRecord* events) {
                        std::allocator<EventRecord>().deallocate(events, count);
                      }},
          .charge = {block, [used = block_bytes_, bytes](const void*) { *used -= bytes; }}};
}

std::shared_ptr<const void> EventStore::add_to_charge(std::shared_ptr<const void> charge,
                                                      std::size_t bytes) {
  *block_bytes_ += bytes;
  const void* block = charge.get();
  return {block, [charge = std::move(charge), used = block_bytes_, bytes](const void*) {
            *used -= bytes;
          }};
}

void EventStore::retain(std::shared_ptr<const Segment> segment) {
  const std::scoped_lock lock(mutex_);
  make_room(segment->overhead_bytes());
  overhead_bytes_ += segment->overhead_bytes();
  segments_.push_back(std::move(segment));
}

Segments EventStore::retained() const {
  const std::scoped_lock lock(mutex_);
  return {segments_.begin(), segments_.end()};
}

bool EventStore::make_room(std::size_t bytes) {
  while (*block_bytes_ + overhead_bytes_ + bytes > max_bytes_) {
    if (segments_.empty()) {
      return false;
    }
    overhead_bytes_ -= segments_.front()->overhead_bytes();
    evicted_events_ += static_cast<std::int64_t>(segments_.front()->event_count());
    segments_.pop_front();
  }
  return true;
}

}  // namespace stepscope::detail
