#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "accounting/step_time.h"
#include "model/step_log.h"

namespace stepscope::detail {

/// Times every step of a run, recorded or not, from the loop's boundaries alone.
class StepTimer {
 public:
  explicit StepTimer(std::int64_t origin_ns) : origin_ns_(origin_ns) {}

  /// Does nothing if a step is open.
  void begin_step(std::int64_t now_ns) { start_ns_ = start_ns_.value_or(now_ns); }
  void cancel_step() {
    start_ns_.reset();
    time_ = {};
  }
  StepTime end_step(std::int64_t step, std::int64_t now_ns) {
    if (log_.statistics.count == 0) {
      log_.other.setup_ns = std::max<std::int64_t>(start_ns_.value_or(now_ns) - origin_ns_, 0);
    }
    time_.whole_ns = now_ns - std::exchange(start_ns_, {}).value_or(now_ns);
    log_.add(step, time_.less_validation_ns());
    return std::exchange(time_, {});
  }

  void begin_validation(std::int64_t now_ns) { pass_start_ns_ = now_ns; }
  /// `step` is the one that the pass is in or, between steps, the one before it.
  void end_validation(std::int64_t step, std::int64_t now_ns) {
    if (const std::optional<std::int64_t> began_ns = std::exchange(pass_start_ns_, {})) {
      add_pass(step, now_ns - *began_ns);
      set_aside_validation(now_ns - std::max(*began_ns, start_ns_.value_or(now_ns)));
    }
  }
  void add_pass(std::int64_t step, std::int64_t time_ns) {
    log_.passes.add({.step = step, .time_ns = time_ns});
    log_.other.validation += {.count = 1, .time_ns = time_ns};
  }
  void set_aside_validation(std::int64_t time_ns) {
    time_.set_aside(RangeKind::validation, time_ns);
  }

  void begin_checkpoint(std::int64_t now_ns) { checkpoint_start_ns_ = now_ns; }
  void end_checkpoint(std::int64_t now_ns) {
    if (const std::optional<std::int64_t> began_ns = std::exchange(checkpoint_start_ns_, {})) {
      log_.other.checkpoints += {.count = 1, .time_ns = now_ns - *began_ns};
      log_.other.checkpoints_between_steps_ns += start_ns_ ? 0 : now_ns - *began_ns;
    }
  }

  StepLog& log() { return log_; }
  [[nodiscard]] const StepLog& log() const { return log_; }

 private:
  std::int64_t origin_ns_;
  std::optional<std::int64_t> start_ns_;
  std::optional<std::int64_t> checkpoint_start_ns_;
  std::optional<std::int64_t> pass_start_ns_;
  StepTime time_;
  StepLog log_;
};

}  // namespace stepscope::detail
