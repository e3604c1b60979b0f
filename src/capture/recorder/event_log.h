#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "capture/recorder/event_store.h"
#include "capture/recorder/key_registry.h"
#include "profile/segment.h"

namespace stepscope::detail {

/// Those of the events' keys that their capture might free. A few may be in the result twice.
std::vector<HeldKey> hold_keys_of(std::span<const EventRecord> events);

/// One thread's events since they were last taken. They are handed on in place, never copied.
class EventLog {
 public:
  EventLog(EventStore& store, const KeyRegistry& keys, std::shared_ptr<const ThreadInfo> thread);

  [[nodiscard]] bool keeps_events() const { return keeps_events_; }

  void append(const EventRecord& event) {
    if (next_ != block_end_ || start_block(*event.key)) [[likely]] {
      *next_++ = event;
    }
  }

  /// For a key that the next events may be the last to hold: it counts against their limit.
  void charge_for(const Key& key);
  /// Makes the events so far hold their own keys. Until then, the thread's rows must hold them.
  void finish_run();

  /// Adds the events to `segment` and leaves them here too.
  void copy_to(Segment& segment) const;
  void move_to(Segment& segment);
  /// Appends all of `other`'s events, and empties it.
  void take_from(EventLog& other);
  /// Gives up the unused rest of the present block.
  void release_block();

 private:
  bool start_block(const Key& first_key);
  [[nodiscard]] EventRun open_run() const;

  EventRecord* next_ = nullptr;
  EventRecord* block_end_ = nullptr;
  EventRecord* run_begin_ = nullptr;
  bool keeps_events_;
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
