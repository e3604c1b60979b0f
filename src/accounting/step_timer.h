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
  /// Does nothing if a step is open.
  void begin_step(std::int64_t now_ns) { start_ns_ = start_ns_.value_or(now_ns); }
  void cancel_step() {
    start_ns_.reset();
    time_ = {};
  }
  StepTime end_step(std::int64_t step, std::int64_t now_ns) {
    time_.whole_ns = now_ns - std::exchange(start_ns_, {}).value_or(now_ns);
    log_.add(step, time_.less_validation_ns());
    return std::exchange(time_, {});
  }

  void begin_validation(std::int64_t now_ns) { pass_start_ns_ = now_ns; }
  /// `step` is the one that the pass is in or, between steps, the one before it.
  void end_validation(std::int64_t step, std::int64_t now_ns) {
    if (const std::optional<std::int64_t> began_ns = std::exchange(pass_start_ns_, {})) {
      log_.passes.add({.step = step, .time_ns = now_ns - *began_ns});
      time_.set_aside(RangeKind::validation,
                      now_ns - std::max(*began_ns, start_ns_.value_or(now_ns)));
    }
  }

  StepLog& log() { return log_; }
  [[nodiscard]] const StepLog& log() const { return log_; }

 private:
  std::optional<std::int64_t> start_ns_;
  std::optional<std::int64_t> pass_start_ns_;
  StepTime time_;
  StepLog log_;
};

}  // namespace stepscope::detail
