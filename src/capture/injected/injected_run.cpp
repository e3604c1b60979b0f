#include "capture/injected/injected_run.h"
#include "capture/injected/device_watch.h"

#include <chrono>
#include <thread>
#include <utility>

#include "base/run_notes.h"
#include "capture/session/active_session.h"
#include "capture/session/process.h"

namespace stepscope::injected {

InjectedRun::InjectedRun(Settings settings) : settings_(std::move(settings)) {}

void InjectedRun::start() {
  if (has_started_) [[likely]] {
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (!has_started_) {
    start_profiler();
  }
}

void InjectedRun::start_as_rank(detail::JobAddress address, const std::string& distributed_info) {
  const auto rank = static_cast<int>(address.place.rank);
  const std::scoped_lock lock(mutex_);
  if (!has_started_) {
    start_profiler();
  }
  if (is_running() && !find_has_steps()) {
    session_->set_rank(address.place);
    watch_->join_job(std::move(address));
  }
  if (profiler_ && session_ && rank == session_->rank()) {
    profiler_->add_metadata_json("distributedInfo", distributed_info);
  }
}

void InjectedRun::await_ranks(int rank, int world_size) {
  const std::scoped_lock lock(mutex_);
  if (is_running() && !find_has_steps()) {
    const auto if_given = [](int value) {
      return value >= 0 ? std::optional(value) : std::nullopt;
    };
    watch_->join_job({.place = detail::find_rank(if_given(rank), if_given(world_size))});
  }
}

void InjectedRun::note_device() {
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && session_) {
    tend_device();
  }
}

void InjectedRun::tend_device() {
  watch_for_device(session_->tend_device() && !has_steps_ && session_->is_recording());
}

void InjectedRun::tick(bool is_ending) {
  // `stop` holds the lock while it waits for this thread, so this must not wait for ever.
  std::unique_lock lock(mutex_, std::try_to_lock);
  for (int tries = is_ending ? 200 : 0; !lock && tries > 0 && !lock.try_lock(); --tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (!lock || has_stopped_ || !session_ || !session_->is_running()) {
    return;
  }
  const std::int64_t now_ns = detail::Clock::calibrated().now();
  if (is_ending) {
    watch_->note_ending();
  }
  if (!has_steps_ && session_->has_operators()) {
    watch_->note_operators();
  }
  tend_device();
  if (steps_) {
    is_ending ? steps_->settle(now_ns) : steps_->tick(now_ns);
    session_->ration(true);
  } else {
    requests()->tick();
  }
  find_has_steps();
}

void InjectedRun::settle() {
  const std::scoped_lock lock(mutex_);
  if (!is_running()) {
    return;
  }
  has_stopped_ = true;
  const std::int64_t now_ns = detail::Clock::calibrated().now();
  steps_ ? steps_->settle(now_ns) : requests()->settle();
  if (!find_has_steps() && !has_note(kSteppedNote)) {
    session_->end_outside(detail::Outside::no, now_ns, nullptr);
  }
  watch_->finish();
}

void InjectedRun::stop() {
  const std::scoped_lock lock(mutex_);
  has_started_ = has_stopped_ = true;
  watch_for_device(false);
  if (watch_) {
    detail::stop_injected_flight();
  }
  if (profiler_ && profiler_->running()) {
    profiler_->stop();
  }
}

void InjectedRun::report_exception(std::string error, std::string_view traceback) {
  const std::scoped_lock lock(mutex_);
  if (profiler_ && watch_) {
    profiler_->report_exception();
    watch_->note_failure(std::move(error), detail::parse_frames(traceback));
  }
}

void InjectedRun::log_loss(double loss) {
  const std::scoped_lock lock(mutex_);
  if (is_running()) {
    session_->add_figures({.loss = loss});
  }
}

void InjectedRun::with_profiler(const std::function<void(Profiler&)>& action) {
  const std::scoped_lock lock(mutex_);
  if (profiler_ && profiler_->running()) {
    action(*profiler_);
  }
}

void InjectedRun::start_profiler() {
  session_ = profiler_.emplace(settings_.options).start_session(true, 0);
  session_->begin_setup(detail::time_since_fork_ns());
  watch_ = std::make_unique<LoopWatch>(settings_, *session_);
  if (settings_.request.empty()) {
    steps_.emplace(*session_, *watch_, settings_.step_marker,
                   settings_.options.overhead_budget.has_value());
  } else {
    requests_ = &request_finder_.emplace(*session_, *watch_, settings_.request);
  }
  detail::orphan_active_session();  // So that a profiler of the program's own can take over.
  if (!leave_note(kStartedNote)) {
    leave_note(kSeveralNote);
  }
  tend_device();
  has_started_ = true;
}

bool InjectedRun::is_running() {
  if (has_stopped_ || !session_) {
    return false;
  }
  if (!session_->is_running()) {
    has_stopped_ = true;
    watch_for_device(false);
    detail::stop_injected_flight();
    say_once(kReplacedNote, "the program started a profiler of its own, which took over");
  }
  return !has_stopped_;
}

bool InjectedRun::find_has_steps() {
  return has_steps_ = steps_ ? steps_->has_steps() : requests()->has_steps();
}

}  // namespace stepscope::injected
