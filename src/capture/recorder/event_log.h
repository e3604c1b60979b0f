#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "capture/recorder/event_store.h"
#include "capture/recorder/key_registry.h"
#include "model/segment.h"

namespace stepscope::detail {

/// Those of the events' keys that their session might free. A few may be in the result twice.
std::vector<HeldKey> hold_keys_of(std::span<const EventRecord> events);

/// One thread's events since they were last taken. They are handed on in place, never copied.
class EventLog {
 public:
  EventLog(EventStore& store, const KeyRegistry& keys, std::shared_ptr<const ThreadInfo> thread);

  void append(const EventRecord& event) {
    if (next_ != block_end_ || start_block(*event.key)) [[likely]] {
      *next_++ = event;
    }
  }

  /// For keys that the next events may be the last to hold: they count against the events' limit.
  void charge_for_keys(std::size_t bytes) { key_bytes_ += bytes; }
  /// The events hold their own keys from then on. Until then, the caller must hold them.
  void move_to(Segment& segment);

 private:
  void finish_run();
  void release_block();
  bool start_block(const Key& first_key);
  [[nodiscard]] EventRun open_run() const;

  EventRecord* next_ = nullptr;
  EventRecord* block_end_ = nullptr;
  EventRecord* run_begin_ = nullptr;
  EventStore::Block block_;
  std::size_t block_size_ = 0;

  EventStore* store_;
  const KeyRegistry* keys_;
  std::size_t key_bytes_ = 0;  ///< To be charged with the open run.
  std::shared_ptr<const ThreadInfo> thread_;
  std::vector<EventRun> finished_runs_;
  std::int64_t dropped_events_ = 0;
};

}  // namespace stepscope::detail
