#include <stepscope/detail/loop_ranges.h>

#include "loop/run.h"

namespace stepscope::detail {

void EpochDriver::begin(const std::function<bool()>& fetch, EpochLength length) {
  epoch_.end();
  epoch_ = run_->begin_epoch(std::move(length), true);
  advance(fetch);
}

void EpochDriver::advance(const std::function<bool()>& fetch) {
  step_.end();
  finished_ = true;
  try {
    finished_ = !run_->begin_fetched_step(fetch, step_);
  } catch (...) {
    run_->report_exception(std::current_exception());
    epoch_.end();
    throw;
  }
  if (finished_) {
    epoch_.end();
    run_->rethrow_hook_error();
  }
}

Guard begin_validation(Run& run) {
  return run.begin_validation();
}

}  // namespace stepscope::detail
