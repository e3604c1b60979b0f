#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "capture/recorder/event_log.h"
#include "capture/recorder/key_table.h"
#include "capture/recorder/row_snapshot.h"
#include "capture/recorder/undecided_samples.h"
#include "profile/profile_data.h"

namespace stepscope::detail {

/// Which statistics to copy. Until a cycle is ended, the open one is the whole run.
enum class Cycles : std::uint8_t { all, open };

/// Where a thread's finished ranges go: its statistics and its event log.
///
/// Until a fetch returns, nobody knows whether it starts a step. So ranges can be put on trial:
/// held back, then kept or discarded together.
class ThreadResults {
 public:
  /// Names one trial; 0 is none. A range belongs to the trial in which it began.
  using Trial = std::uint32_t;
  /// In place of a trial, for a range that waits for `decide`.
  static constexpr Trial kUndecided = UINT32_MAX;

  ThreadResults(KeyRegistry& keys, EventStore& store, std::shared_ptr<const ThreadInfo> thread);

  KeyTable& table() { return table_; }
  [[nodiscard]] bool keeps_events() const { return log_.keeps_events(); }

  void add_sample(Trial trial, Statistics& statistics, std::int64_t duration_ns,
                  std::int64_t self_ns) {
    if (trial == kUndecided) {
      undecided_.add(statistics, duration_ns, self_ns);
      return;
    }
    if (is_on(trial)) [[unlikely]] {
      hold(statistics, duration_ns, self_ns);
      return;
    }
    // The bucket is seldom in cache, so it is fetched now and counted when the next range ends.
    count_late_bucket();
    late_bucket_ = &statistics.add_all_but_bucket(duration_ns, self_ns);
    __builtin_prefetch(late_bucket_, 1);
  }

  void add_bytes(Trial trial, Statistics& statistics, const MemoryFigures& figures);
  void add_allocation(const AllocationRecord& allocation);

  UndecidedSamples& undecided() { return undecided_; }
  /// Counts the undecided samples, in the rows of these phases.
  void decide(Stage before_tail, Stage tail);

  void add_event(Trial trial, const EventRecord& event) {
    if (is_on(trial)) [[unlikely]] {
      hold(EventRecord(event));  // A copy, so that the usual path keeps it in registers.
    } else {
      log_.append(event);
    }
  }

  /// For the key of a new row.
  void charge_for(const Key& key);
  void count_cut_range() { ++cut_ranges_; }

  [[nodiscard]] Trial trial() const { return trial_; }
  [[nodiscard]] bool is_on(Trial trial) const { return trial != 0 && trial == trial_; }
  void begin_trial();
  void keep_trial();
  void discard_trial();

  /// The events and losses since the last move.
  void copy_events_to(Segment& segment) const;
  void move_events_to(Segment& segment);
  void release_block() { log_.release_block(); }

  void credit_to(std::shared_ptr<const ThreadInfo> thread) { thread_ = std::move(thread); }
  void copy_statistics_to(RowSnapshot& rows);
  /// Leaves out what is undecided or on trial.
  void move_statistics_to(RowStore& rows);
  /// Leaves the table's rows of no use to anything but open ranges and undecided samples.
  void flush(RowStore& rows, RowStore& trial_rows);

 private:
  struct Sample {
    Statistics* statistics;
    std::int64_t duration_ns;
    std::int64_t self_ns;
  };

  void count_late_bucket() {
    if (late_bucket_ != nullptr) {
      ++*std::exchange(late_bucket_, nullptr);
    }
  }

  void hold(Statistics& statistics, std::int64_t duration_ns, std::int64_t self_ns);
  void hold(const EventRecord& event);
  template <class Rows>
  void add_to(Rows& rows, const KeyTable::Row& row, Statistics statistics) const;

  Trial trial_ = 0;
  std::uint64_t* late_bucket_ = nullptr;
  EventLog log_;
  KeyTable table_;
  std::shared_ptr<const ThreadInfo> thread_;
  std::int64_t cut_ranges_ = 0;
  UndecidedSamples undecided_;
  std::vector<AllocationRecord> allocations_;
  std::size_t allocations_before_trial_ = 0;
  std::int64_t dropped_allocations_ = 0;

  Trial last_trial_ = 0;
  std::vector<Sample> held_samples_;
  std::vector<EventRecord> held_events_;
  std::vector<HeldKey> flushed_keys_;  ///< Of the events that were on trial at the last flush.

  /// What does not fit the two lists, in forms whose memory is bounded.
  struct Spill {
    std::unordered_map<Statistics*, Statistics> statistics;
    EventLog log;
  };
  Spill& spill();

  EventStore* store_;
  const KeyRegistry* keys_;
  std::optional<Spill> spill_;
};

}  // namespace stepscope::detail
