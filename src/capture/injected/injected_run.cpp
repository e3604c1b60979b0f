#include "capture/injected/injected_run.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/run_notes.h"
#include "capture/session/active_session.h"

namespace stepscope::injected {
namespace {

constexpr std::string_view kOptimizerPhase = "optimizer";

}  // namespace

InjectedRun::InjectedRun(Settings settings) : settings_(std::move(settings)) {}

void InjectedRun::start() {
  const std::scoped_lock lock(mutex_);
  if (!has_started_) {
    start_profiler();
  }
}

void InjectedRun::start_as_rank(int rank, const std::string& distributed_info) {
  const std::scoped_lock lock(mutex_);
  const bool must_restart =
      !has_steps_ && rank != settings_.options.rank.value_or(0) && is_running();
  if (must_restart) {
    stop_profiler();
  }
  if (must_restart || !has_started_) {
    settings_.options.rank = rank;
    start_profiler();
  }
  if (profiler_ && rank == settings_.options.rank.value_or(0)) {
    profiler_->add_metadata_json("distributedInfo", distributed_info);
  }
}

void InjectedRun::begin_update() {
  const std::scoped_lock lock(mutex_);
  if (driver_) {
    driver_->begin_phase(kOptimizerPhase);
  }
}

void InjectedRun::end_update(const void* optimizer) {
  const std::scoped_lock lock(mutex_);
  if (driver_) {
    driver_->end_phase(kOptimizerPhase);
  }
  if (!settings_.step_marker.empty()) {
    return;
  }
  if (first_optimizer_ != nullptr && optimizer != first_optimizer_) {
    ++other_updates_;
    return;
  }
  first_optimizer_ = optimizer;
  most_other_updates_ = std::max(most_other_updates_, std::exchange(other_updates_, 0));
  end_open_step();
}

void InjectedRun::end_step() {
  const std::scoped_lock lock(mutex_);
  end_open_step();
}

void InjectedRun::settle() {
  const std::scoped_lock lock(mutex_);
  if (!is_running() || !driver_) {
    return;
  }
  has_stopped_ = true;
  if (!has_steps_ && !has_note(kSteppedNote)) {
    driver_->begin_step(step_);
  }
  if (other_updates_ > most_other_updates_ + 1) {
    const std::string warning = "warning: other optimizers made " + std::to_string(other_updates_) +
                                " updates after the first one's last, and those are in no step; "
                                "use --step-marker to include them";
    say_once(kOtherOptimizerNote, warning.c_str());
  }
}

void InjectedRun::stop() {
  const std::scoped_lock lock(mutex_);
  has_started_ = has_stopped_ = true;
  stop_profiler();
}

void InjectedRun::report_exception() {
  const std::scoped_lock lock(mutex_);
  if (profiler_) {
    profiler_->report_exception();
  }
}

void InjectedRun::start_profiler() {
  has_started_ = true;
  driver_.emplace(profiler_.emplace(settings_.options)).start_on_trial(step_);
  detail::orphan_active_session();  // So that a profiler of the program's own can take over.
  leave_note(kStartedNote);
}

void InjectedRun::stop_profiler() {
  if (driver_) {
    driver_->stop();
  }
}

void InjectedRun::end_open_step() {
  if (!has_started_) {  // In a forked child, or with a LibTorch that was loaded late.
    ++step_;
    start_profiler();
    return;
  }
  if (!is_running() || !driver_) {
    return;
  }
  driver_->begin_step(step_);
  driver_->end_step();
  if (!has_steps_.exchange(true)) {
    leave_note(kSteppedNote);
  }
  driver_->begin_trial_step(++step_);
}

bool InjectedRun::is_running() {
  if (has_stopped_ || !profiler_) {
    return false;
  }
  if (!profiler_->running()) {
    has_stopped_ = true;
    say_once(kReplacedNote, "the program started a profiler of its own, which took over");
  }
  return !has_stopped_;
}

}  // namespace stepscope::injected
