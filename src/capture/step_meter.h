#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "capture/recorder/clock.h"
#include "profile/step_log.h"

namespace stepscope::detail {

/// Times every step, recorded or not.
class StepMeter {
 public:
  [[nodiscard]] std::int64_t now() const { return clock_.now(); }

  /// Does nothing if a step is open.
  void begin_step(std::int64_t now_ns) { start_ns_ = start_ns_.value_or(now_ns); }
  void cancel_step() { start_ns_.reset(); }

  void begin_validation() { pass_start_ns_ = now(); }
  void end_validation(std::int64_t step) {
    const std::int64_t now_ns = now();
    if (pass_start_ns_) {
      log_.passes.add({.step = step, .time_ns = now_ns - *pass_start_ns_});
    }
    if (start_ns_ && pass_start_ns_) {
      *start_ns_ += now_ns - std::max(*pass_start_ns_, *start_ns_);
      step_has_validation_ = true;
    }
    pass_start_ns_.reset();
  }

  void add_system_sample(StepLog::SystemSample sample) { log_.system.add(std::move(sample)); }

  [[nodiscard]] bool step_has_validation() const { return step_has_validation_; }
  /// Returns its time.
  std::int64_t end_step(std::int64_t step, std::int64_t now_ns) {
    const std::int64_t time_ns = std::max<std::int64_t>(now_ns - start_ns_.value_or(now_ns), 0);
    start_ns_.reset();
    step_has_validation_ = false;
    log_.add(step, time_ns);
    return time_ns;
  }

  [[nodiscard]] const StepLog& log() const { return log_; }

 private:
  Clock clock_ = Clock::calibrated();
  std::optional<std::int64_t> start_ns_;  ///< Moved on by each validation pass in the step.
  std::optional<std::int64_t> pass_start_ns_;
  bool step_has_validation_ = false;
  StepLog log_;
};

}  // namespace stepscope::detail
