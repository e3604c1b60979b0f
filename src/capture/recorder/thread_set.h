#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "capture/recorder/thread_recorder.h"

namespace stepscope::detail {

/// The threads of a capture, switched on and off together, and the statistics that have left their
/// tables. Safe to call from any thread.
class ThreadSet : public std::enable_shared_from_this<ThreadSet> {
 public:
  explicit ThreadSet(Commons& commons) : commons_(&commons), limits_(commons.keys->limits()) {}

  /// Must be called before `commons` is destroyed. Only `make_room` may follow, and does nothing.
  void close();

  /// The new thread starts in the same state as the others.
  std::shared_ptr<ThreadRecorder> add(ThreadInfo thread);

  /// As `ThreadRecorder::set_intake`.
  void set_intake(Intake intake, std::int64_t now_ns, Segment* segment);
  void set_collecting(bool collecting);
  void set_validation(bool in_validation);

  /// As `ThreadRecorder::move_stretches_to`.
  bool move_stretches_to(std::vector<Stretch>& stretches);

  [[nodiscard]] std::int64_t ranges_begun() const;
  /// The open cycle's figures that no thread counted, as `RowStore::add` takes them.
  void add_entries(std::vector<StatisticsEntry> entries);
  /// The events that are in no segment yet are added to `segment`.
  [[nodiscard]] RowSnapshot copy(Segment& segment, Cycles cycles) const;
  void end_cycle();

  /// If the tables are nearly full, flushes them all, folds the rows, and frees unused keys. A
  /// flush of only some tables would make a key look colder than it is.
  void make_room();

 private:
  void retire_spent_threads();

  Commons* commons_;
  KeyLimits limits_;

  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<ThreadRecorder>> threads_;
  Intake intake_ = Intake::off;
  bool collecting_ = true;
  bool in_validation_ = false;

  SharedRowStore open_cycle_{limits_};
  SharedRowStore earlier_cycles_{limits_};
  RowStore on_trial_{limits_};

  // A program that keeps starting threads would otherwise keep a recorder for each.
  Segment retired_events_;
  std::int64_t retired_ranges_ = 0;
};

}  // namespace stepscope::detail
