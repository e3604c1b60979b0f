#include "accounting/step_timer.h"

#include <chrono>
#include <utility>

#include "loop/counts.h"

namespace stepscope::detail {

void StepTimer::count(std::string_view name, double amount) {
  add_count(open_counts_, name, amount);
  if (open_counts_.size() > CountTotals::kMostNames) {
    open_counts_.pop_back();
    has_dropped_counts_ = true;
  }
}

void StepTimer::add_figures(std::int64_t step, const StepFigures& figures) {
  for (const Count& count : figures.counts) {
    has_dropped_counts_ |= !log_.counts.add(count.name, count.amount);
  }
  if (figures.data_wait) {
    log_.data_wait_ns = log_.data_wait_ns.value_or(0) +
                        duration_cast<std::chrono::nanoseconds>(*figures.data_wait).count();
  }
  if (figures.loss) {
    log_.loss.add({.first_step = step, .mean = *figures.loss});
  }
}

void StepTimer::add_calls(const TimedCalls& calls, bool is_recorded) {
  if (!wall_.has_last_step_compiled()) {
    log_.calls += calls;
    log_.recorded_calls += is_recorded ? calls : TimedCalls();
  }
}

void StepTimer::end_validation(std::int64_t step, std::int64_t now_ns) {
  if (const std::optional<std::int64_t> began_ns = std::exchange(pass_start_ns_, {})) {
    add_pass(step, {.start_ns = *began_ns, .end_ns = now_ns});
    set_aside_validation(now_ns - std::max(*began_ns, start_ns_.value_or(now_ns)));
  }
}

void StepTimer::add_pass(std::int64_t step, Interval time) {
  log_.passes.add({.step = step, .time_ns = time.length()});
  log_.other.validation += {.count = 1, .time_ns = time.length()};
  wall_.add_aside(&WallSplit::validation_ns, time);
}

void StepTimer::end_checkpoint(std::int64_t now_ns) {
  if (const std::optional<Interval> time = checkpoints_.end(now_ns)) {
    add_checkpoint(*time);
    log_.other.checkpoints_between_steps_ns += start_ns_ ? 0 : time->length();
  }
}

void StepTimer::add_checkpoint(Interval time) {
  log_.other.checkpoints += {.count = 1, .time_ns = time.length()};
  wall_.add_aside(&WallSplit::checkpoints_ns, time);
}

void StepTimer::end_compilation(std::int64_t now_ns) {
  if (const std::optional<Interval> time = compilations_.end(now_ns)) {
    wall_.add_aside(&WallSplit::compiling_ns, *time);
  }
}

}  // namespace stepscope::detail
