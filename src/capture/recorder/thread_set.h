#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "capture/recorder/accounting_thread.h"
#include "capture/recorder/live_results.h"
#include "capture/recorder/thread_log.h"

namespace stepscope::detail {

/// What is being done with the ranges that threads begin.
enum class Intake : std::uint8_t { off, on_trial, on };

/// The logs of a session's threads, which are switched and cut together. Safe to call from any
/// thread.
class ThreadSet : public std::enable_shared_from_this<ThreadSet> {
 public:
  using BeforeCut = void (*)(std::int64_t until_ns);

  /// With `before_cut`, a period may be ended at a time that has passed: a cut leaves what began
  /// later in the logs. One that only makes room leaves the newer half, and calls that first.
  ThreadSet(SharedTables& shared, LiveResults& results, AccountingThread& accounting,
            BeforeCut before_cut)
      : shared_(&shared), results_(&results), accounting_(&accounting), before_cut_(before_cut) {}

  /// Call it before what the constructor was given is destroyed. Later calls do nothing.
  void close();

  /// The new thread starts in the same state as the others. Null once the set is closed.
  std::shared_ptr<ThreadLog> add(ThreadInfo thread);

  /// Turns recording on. A trial that is running is kept, unless `intake` is still `on_trial`.
  void begin_period(Intake intake, std::optional<BatchStep> step, std::int64_t cycle,
                    std::int64_t now_ns);
  /// Cuts the logs. A trial that is running is discarded. `step_counts` is false for no step.
  void end_period(Intake next, bool step_counts, std::int64_t now_ns);
  /// The same for a period that is no step. A trial that is running is kept.
  void end_stretch(Intake next, Outside outside, std::optional<std::int64_t> request,
                   std::int64_t now_ns);
  /// For a step that turned out to run on another thread than the one that opened it.
  void set_loop_thread(const ThreadInfo* thread);
  void set_collecting(bool collecting, std::int64_t now_ns);
  void set_validation(bool in_validation);

  /// Cuts the logs in the middle of a period, if they or the tables are full.
  void make_room(std::int64_t now_ns);

  [[nodiscard]] bool is_on() const;
  [[nodiscard]] bool cuts_late() const { return before_cut_ != nullptr; }
  [[nodiscard]] std::vector<std::shared_ptr<ThreadLog>> logs() const;
  [[nodiscard]] std::int64_t ranges_begun() const;
  /// Waits for the accounting, and shows `look` what has been logged since, while no range can
  /// begin. What is on trial, or was logged while recording is off, is shown only if `shows_all`.
  void peek(const std::function<void(const Cut& open)>& look, bool shows_all = false) const;

 private:
  [[nodiscard]] ThreadLog::Settings settings() const;
  void update_threads(std::int64_t now_ns);
  void update_windows(std::int64_t now_ns);
  /// Unless `takes_all`, what began after the point's time stays in the logs.
  void cut(CutPoint point, bool takes_all);
  void cut_within_period(std::int64_t now_ns, bool takes_all);

  SharedTables* shared_;
  LiveResults* results_;
  AccountingThread* accounting_;
  BeforeCut before_cut_;

  mutable std::mutex mutex_;
  bool is_closed_ = false;
  std::vector<std::shared_ptr<ThreadLog>> threads_;
  std::int64_t ranges_of_exited_ = 0;

  Intake intake_ = Intake::off;
  bool collecting_ = true;
  bool in_validation_ = false;
  bool in_period_ = false;
  bool was_cut_on_trial_ = false;
  std::optional<BatchStep> step_;
  std::int64_t cycle_ = 0;
  std::int64_t last_cut_ns_ = INT64_MIN;
  std::int64_t last_full_ns_ = INT64_MIN;  ///< When the logs last needed room.
  std::vector<Window> windows_;            ///< Since the last cut. The last may be open.
};

}  // namespace stepscope::detail
