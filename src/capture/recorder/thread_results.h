#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "capture/recorder/event_log.h"
#include "capture/recorder/key_table.h"
#include "profile/profile_data.h"

namespace stepscope::detail {

/// Where a thread's finished ranges go: its statistics and its event log.
///
/// Until a fetch returns, nobody knows whether it starts a step. So ranges can be put on trial:
/// held back, then kept or discarded together.
class ThreadResults {
 public:
  /// Names one trial; 0 is none. A range belongs to the trial in which it began.
  using Trial = std::uint32_t;

  ThreadResults(KeyRegistry& keys, EventStore& store, std::shared_ptr<const ThreadInfo> thread);

  KeyTable& table() { return table_; }
  [[nodiscard]] bool keeps_events() const { return log_.keeps_events(); }

  void add_sample(Trial trial, KeyEntry& entry, std::int64_t duration_ns, std::int64_t self_ns) {
    if (is_on(trial)) [[unlikely]] {
      hold({.entry = &entry, .duration_ns = duration_ns, .self_ns = self_ns});
    } else {
      entry.statistics.add(duration_ns, self_ns);
    }
  }

  void add_event(Trial trial, const EventRecord& event) {
    if (is_on(trial)) [[unlikely]] {
      hold(event);
    } else {
      log_.append(event);
    }
  }

  void count_unkeyed_call() { ++unkeyed_calls_; }
  void count_cut_range() { ++cut_ranges_; }

  [[nodiscard]] Trial trial() const { return trial_; }
  [[nodiscard]] bool is_on(Trial trial) const { return trial != 0 && trial == trial_; }
  void begin_trial();
  void keep_trial();
  void discard_trial();

  /// The events and losses since the last move.
  void copy_events_to(Segment& segment) const;
  void move_events_to(Segment& segment);
  void copy_statistics_to(std::vector<StatisticsEntry>& entries) const;

 private:
  struct Sample {
    KeyEntry* entry;
    std::int64_t duration_ns;
    std::int64_t self_ns;
  };

  void hold(const Sample& sample);
  void hold(const EventRecord& event);

  Trial trial_ = 0;
  EventLog log_;
  KeyTable table_;
  std::shared_ptr<const ThreadInfo> thread_;
  std::int64_t unkeyed_calls_ = 0;
  std::int64_t cut_ranges_ = 0;

  Trial last_trial_ = 0;
  std::vector<Sample> held_samples_;
  std::vector<EventRecord> held_events_;
};

}  // namespace stepscope::detail
