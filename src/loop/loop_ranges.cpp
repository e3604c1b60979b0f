#include <stepscope/detail/loop_ranges.h>

#include <exception>

#include "loop/run.h"

namespace stepscope::detail {

class IterationWatch {
 public:
  explicit IterationWatch(std::shared_ptr<Run> run)
      : run_(std::move(run)), frame_(run_->iterated_frame()) {}
  IterationWatch(const IterationWatch&) = delete;
  IterationWatch& operator=(const IterationWatch&) = delete;
  ~IterationWatch() {
    run_->leave_iteration(frame_, std::uncaught_exceptions() > exceptions_at_begin_);
  }

 private:
  std::shared_ptr<Run> run_;
  std::uint64_t frame_;
  int exceptions_at_begin_ = std::uncaught_exceptions();
};

std::shared_ptr<IterationWatch> watch_iteration(std::shared_ptr<Run> run) {
  return std::make_shared<IterationWatch>(std::move(run));
}

void EpochDriver::begin(const std::function<bool()>& fetch, EpochLength length,
                        std::int64_t already_read) {
  epoch_.end();
  epoch_ = run_->begin_epoch(std::move(length), true);
  begin_step_or_end([&] {
    // Before the first fetch begins, so that skipping is in no step's time.
    const Context& context = run_->context();
    for (auto left = context.position().batches_done - already_read;
         left > 0 && !context.stop_requested(); --left) {
      if (!fetch()) {
        run_->complete_epoch();
        return false;
      }
    }
    return run_->begin_fetched_step(fetch, step_);
  });
}

void EpochDriver::advance(const std::function<bool()>& fetch) {
  run_->complete_step();
  step_.end();
  begin_step_or_end([&] {
    const bool is_last = max_steps_ && run_->context().step() >= *max_steps_;
    return !is_last && run_->begin_fetched_step(fetch, step_);
  });
}

void EpochDriver::begin_step_or_end(const std::function<bool()>& begin_step) {
  finished_ = true;
  try {
    finished_ = !begin_step();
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
