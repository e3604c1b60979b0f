#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "accounting/device_join.h"
#include "accounting/device_totals.h"
#include "capture/recorder/event_store.h"
#include "capture/recorder/live_rows.h"
#include "capture/recorder/sealer.h"
#include "capture/recorder/segment_builder.h"

namespace stepscope::detail {

using SegmentSink = std::function<void(std::shared_ptr<const Segment>)>;

/// Takes each cut of the threads' logs through the accounting, and keeps what comes out: rows,
/// totals and events. Calls must not overlap; `AccountingThread` sees to that.
class LiveResults {
 public:
  LiveResults(std::shared_ptr<KeyRegistry> keys, std::size_t max_event_bytes, SegmentSink sink,
              std::int64_t memory_steps);

  /// From now on a cut waits until the device has reported what it launched.
  /// Unless `bounds_waiting`, the records must come before many steps have ended.
  void expect_device_records(bool bounds_waiting);
  /// For good. The cuts that wait go on with what has come.
  void stop_expecting_device_records();
  /// It may overlap other calls.
  [[nodiscard]] bool has_device_failed() const { return has_device_failed_; }
  [[nodiscard]] std::string device_failure() const { return join_ ? join_->failure() : ""; }

  void add(Cut cut);
  void add(const DeviceRecords& records, bool is_recording);
  [[nodiscard]] bool waits_for_device() const { return !waiting_.empty(); }
  /// Runs `action` once the cuts so far have reached the sink.
  void then(std::function<void()> action);

  void fold_rows() { rows_.fold(); }
  void end_cycle();
  /// Once the cuts so far have been accounted for. See `MemoryAccount::stop`.
  void stop_following_memory(std::int64_t steps);
  /// With what `open` has logged, as if its step ended there.
  [[nodiscard]] MemoryUse host_memory_after(Cut open) const;
  /// `open` has what was logged since the last cut.
  [[nodiscard]] RowSnapshot copy_to(ProfileData& data, bool with_events, Cycles cycles,
                                    const Cut& open) const;

 private:
  void account_for(SealedCut& cut, DeviceEvents device);
  void publish(const CutPoint& end);

  std::shared_ptr<KeyRegistry> keys_;
  EventStore store_;
  SegmentSink sink_;
  bool keeps_events_;
  bool keeps_allocations_;  ///< As events. They are not kept if only the first steps have any.

  Sealer sealer_;
  std::optional<DeviceJoin> join_;
  std::deque<SealedCut> waiting_;  ///< For their device records.
  std::atomic<bool> has_device_failed_{false};
  std::optional<std::int64_t>
      steps_since_call_;  ///< To the device's runtime. Unset before the first.
  LiveRows rows_;
  SegmentBuilder segments_;
  DeviceStepQueue device_steps_;
  Losses losses_;
};

}  // namespace stepscope::detail
