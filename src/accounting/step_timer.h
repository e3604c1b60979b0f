#pragma once

#include <stepscope/export.h>
#include <stepscope/step_figures.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "accounting/step_time.h"
#include "accounting/wall_splitter.h"
#include "model/step_log.h"

namespace stepscope::detail {

/// Times every step of a run, recorded or not, from the loop's boundaries alone.
class STEPSCOPE_API StepTimer {
 public:
  explicit StepTimer(std::int64_t origin_ns) : wall_(origin_ns), origin_ns_(origin_ns) {}

  /// Does nothing if a step is open.
  void begin_step(std::int64_t now_ns) { start_ns_ = start_ns_.value_or(now_ns); }
  void cancel_step() {
    start_ns_.reset();
    time_ = {};
  }
  /// It counts once the open step, or else the next, has ended.
  void count(std::string_view name, double amount);
  /// For a step that is about to end, or has just ended.
  void add_figures(std::int64_t step, const StepFigures& figures);
  StepTime end_step(std::int64_t step, std::int64_t now_ns) {
    const Interval time{.start_ns = std::exchange(start_ns_, {}).value_or(now_ns),
                        .end_ns = now_ns};
    if (log_.statistics.count == 0) {
      log_.other.setup_ns = std::max<std::int64_t>(time.start_ns - origin_ns_, 0);
    }
    time_.whole_ns = time.length();
    log_.add(step, time_.less_validation_ns());
    wall_.add_step(time);
    if (!open_counts_.empty()) {
      add_figures(step, {.counts = open_counts_});
      open_counts_.clear();
    }
    return std::exchange(time_, {});
  }

  void begin_validation(std::int64_t now_ns) { pass_start_ns_ = now_ns; }
  /// `step` is the one that the pass is in or, between steps, the one before it.
  void end_validation(std::int64_t step, std::int64_t now_ns);
  void add_pass(std::int64_t step, Interval time);
  void set_aside_validation(std::int64_t time_ns) {
    time_.set_aside(RangeKind::validation, time_ns);
  }

  /// One inside another is part of that.
  void begin_checkpoint(std::int64_t now_ns) { checkpoints_.begin(now_ns); }
  void end_checkpoint(std::int64_t now_ns);
  /// For a save that no profile shows as the phase `checkpoint`. It may hold one that does.
  void add_hook_checkpoint(Interval time) { wall_.add_aside(&WallSplit::checkpoints_ns, time); }
  void add_checkpoint(Interval time);

  /// They may nest, and overlap on several threads.
  void begin_compilation(std::int64_t now_ns) { compilations_.begin(now_ns); }
  void end_compilation(std::int64_t now_ns);

  void end_run(std::int64_t now_ns) { end_ns_ = now_ns; }

  /// For the step that has just ended. One that compiled is left out, since its calls did that.
  void add_calls(const TimedCalls& calls, bool is_recorded);

  [[nodiscard]] bool has_dropped_counts() const { return has_dropped_counts_; }
  /// Without the split of wall time.
  StepLog& log() { return log_; }
  [[nodiscard]] const StepLog& log() const { return log_; }
  [[nodiscard]] WallSplit wall_split(std::int64_t now_ns) const {
    return wall_.split(end_ns_.value_or(now_ns));
  }

 private:
  /// The time in which at least one of some ranges is open.
  class Overlapping {
   public:
    void begin(std::int64_t now_ns) { start_ns_ = open_++ == 0 ? now_ns : start_ns_; }
    /// Gives that time when the last one ends.
    std::optional<Interval> end(std::int64_t now_ns) {
      const bool is_last = open_ == 1;
      open_ -= open_ > 0 ? 1 : 0;
      return is_last ? std::optional(Interval{.start_ns = start_ns_, .end_ns = now_ns})
                     : std::nullopt;
    }

   private:
    std::int64_t start_ns_ = 0;
    int open_ = 0;
  };

  // What every step uses comes first, and close together.
  std::optional<std::int64_t> start_ns_;
  StepTime time_;
  std::vector<Count> open_counts_;
  WallSplitter wall_;
  StepLog log_;

  std::int64_t origin_ns_;
  std::optional<std::int64_t> end_ns_;
  std::optional<std::int64_t> pass_start_ns_;
  Overlapping checkpoints_;
  Overlapping compilations_;
  bool has_dropped_counts_ = false;
};

}  // namespace stepscope::detail
