#include <stepscope/loop_driver.h>

#include <algorithm>

#include "loop/run.h"

namespace stepscope {

LoopDriver::~LoopDriver() {
  if (run_ && (step_.is_open() || pass_.is_open())) {
    run_->report_interruption();
  }
}

void LoopDriver::begin_epoch() {
  end_epoch();
  epoch_ = run_->begin_epoch({}, false);
}

void LoopDriver::end_epoch() {
  end_step();
  if (epoch_.is_open() && !run_->context().stop_requested()) {
    run_->complete_epoch();
  }
  epoch_.end();
  run_->rethrow_hook_error();
}

void LoopDriver::begin_fetch() {
  if (!fetching_) {
    end_step();
    fetch_ = run_->begin_fetch();
    fetching_ = true;
  }
}

void LoopDriver::begin_step() {
  if (std::exchange(fetching_, false)) {
    step_ = run_->end_fetch(fetch_, true);
  } else {
    end_step();
    step_ = run_->begin_step();
  }
}

void LoopDriver::end_step() {
  while (!phases_.empty()) {
    phases_.pop_back();
  }
  pass_.end();
  step_.end();
  drop_fetch();
}

void LoopDriver::begin_phase(std::string_view name) {
  phases_.emplace_back(name, run_->begin_phase(name));
}

void LoopDriver::end_phase(std::string_view name) {
  const auto innermost = std::find_if(phases_.rbegin(), phases_.rend(),
                                      [&](const auto& phase) { return phase.first == name; });
  if (innermost != phases_.rend()) {
    innermost->second.end();
    phases_.erase(std::prev(innermost.base()));
  }
  run_->rethrow_hook_error();
}

void LoopDriver::begin_validation() {
  drop_fetch();
  if (!run_->context().in_validation()) {
    pass_ = run_->begin_validation();
  }
}

void LoopDriver::end_validation() {
  pass_.end();
  run_->rethrow_hook_error();
}

void LoopDriver::drop_fetch() {
  if (std::exchange(fetching_, false)) {
    run_->end_fetch(fetch_, false).end();
  }
  run_->rethrow_hook_error();
}

}  // namespace stepscope
