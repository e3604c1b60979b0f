#include "capture/recorder/thread_set.h"

#include <algorithm>
#include <utility>

namespace stepscope::detail {

void ThreadSet::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  accounting_->stop();  // First, since the jobs that wait need the threads' keys.
  for (const auto& thread : std::exchange(threads_, {})) {
    thread->close();
  }
}

std::shared_ptr<ThreadLog> ThreadSet::add(ThreadInfo thread) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) {
    return nullptr;
  }
  // No cut comes while nothing is recorded, but threads may come and go.
  if (constexpr std::size_t kManyThreads = 128; threads_.size() >= kManyThreads) {
    std::erase_if(threads_, [](const auto& log) { return log->has_exited() && log->is_unused(); });
  }
  auto log = std::make_shared<ThreadLog>(*shared_, weak_from_this(), std::move(thread));
  log->set(settings());
  return threads_.emplace_back(std::move(log));
}

void ThreadSet::begin_period(Intake intake, std::optional<BatchStep> step, std::int64_t cycle,
                             std::int64_t now_ns) {
  const std::scoped_lock lock(mutex_);
  intake_ = intake;
  if (!std::exchange(in_period_, true)) {
    step_ = step;
    cycle_ = cycle;
    shared_->owners.has_run_backward = false;
    for (const auto& thread : threads_) {
      thread->set_muted(false);
    }
    update_threads(now_ns);
  }
  if (was_cut_on_trial_ && intake == Intake::on) {
    cut_within_period(now_ns, !cuts_late());  // It tells the accounting that the trial is kept.
  }
}

void ThreadSet::end_period(Intake next, bool step_counts, std::int64_t now_ns) {
  const std::scoped_lock lock(mutex_);
  const bool is_discarded = std::exchange(intake_, next) == Intake::on_trial;
  std::optional<BatchStep> step = std::exchange(step_, {});
  if (step) {
    step->ends = true;
    step->counts = step_counts;
  }
  in_period_ = false;
  update_windows(now_ns);
  cut({.time_ns = now_ns,
       .step = is_discarded ? std::nullopt : step,
       .verdict = is_discarded ? Verdict::discarded : Verdict::kept,
       .ends_period = true,
       .stops_recording = next == Intake::off},
      !cuts_late() || next == Intake::off);
}

void ThreadSet::end_stretch(Intake next, Outside outside, std::optional<std::int64_t> request,
                            std::int64_t now_ns) {
  const std::scoped_lock lock(mutex_);
  intake_ = next;
  step_.reset();
  in_period_ = false;
  update_windows(now_ns);
  cut({.time_ns = now_ns,
       .outside = outside,
       .request = request,
       .ends_period = true,
       .stops_recording = next == Intake::off},
      next == Intake::off);
}

void ThreadSet::set_loop_thread(const ThreadInfo* thread) {
  const std::scoped_lock lock(mutex_);
  if (step_) {
    step_->loop_thread = thread;
  }
}

void ThreadSet::set_collecting(bool collecting, std::int64_t now_ns) {
  const std::scoped_lock lock(mutex_);
  collecting_ = collecting;
  update_threads(now_ns);
}

void ThreadSet::set_validation(bool in_validation) {
  const std::scoped_lock lock(mutex_);
  in_validation_ = in_validation;
  for (const auto& thread : threads_) {
    thread->set(settings());
  }
}

void ThreadSet::make_room(std::int64_t now_ns) {
  std::unique_lock lock(mutex_);
  if (is_closed_ || !shared_->needs_cut()) {
    return;
  }
  const bool takes_all = !cuts_late() || shared_->keys->growth().is_full();
  const std::int64_t earlier_ns = std::exchange(last_full_ns_, now_ns);
  const std::int64_t until_ns = takes_all ? now_ns : earlier_ns;
  if (cuts_late() && (takes_all || until_ns > last_cut_ns_)) {
    shared_->blocks_since_cut = 0;  // So that other threads go on meanwhile.
    lock.unlock();
    before_cut_(until_ns);
    lock.lock();
  }
  if (is_closed_ || (takes_all ? cuts_late() && !shared_->needs_cut() : until_ns <= last_cut_ns_)) {
    shared_->blocks_since_cut = 0;
  } else {
    cut_within_period(until_ns, takes_all);
  }
}

std::vector<std::shared_ptr<ThreadLog>> ThreadSet::logs() const {
  const std::scoped_lock lock(mutex_);
  return threads_;
}

bool ThreadSet::is_on() const {
  const std::scoped_lock lock(mutex_);
  return intake_ != Intake::off;
}

std::int64_t ThreadSet::ranges_begun() const {
  const std::scoped_lock lock(mutex_);
  std::int64_t ranges = ranges_of_exited_;
  for (const auto& thread : threads_) {
    ranges += thread->ranges_begun();
  }
  return ranges;
}

void ThreadSet::peek(const std::function<void(const Cut& open)>& look, bool shows_all) const {
  const std::scoped_lock lock(mutex_);
  const auto accounting = accounting_->catch_up();
  Cut open{.point = {.time_ns = kStillOpen - 1, .step = step_, .cycle = cycle_}};
  std::vector<std::unique_lock<SpinLock>> locks;
  if (intake_ == Intake::on || shows_all) {
    for (const auto& thread : threads_) {
      locks.push_back(thread->lock());
      open.threads.push_back(thread->peek());
    }
  }
  look(open);
}

ThreadLog::Settings ThreadSet::settings() const {
  return {.is_on = intake_ != Intake::off,
          .takes_operators = collecting_,
          .in_validation = in_validation_};
}

void ThreadSet::update_threads(std::int64_t now_ns) {
  for (const auto& thread : threads_) {
    thread->set(settings());
  }
  update_windows(now_ns);
}

void ThreadSet::update_windows(std::int64_t now_ns) {
  const bool was_open = !windows_.empty() && windows_.back().end_ns == kStillOpen;
  const bool is_open = in_period_ && collecting_;
  if (is_open && !was_open) {
    windows_.push_back({.start_ns = now_ns, .end_ns = kStillOpen});
  } else if (was_open && !is_open) {
    windows_.back().end_ns = now_ns;
  }
}

void ThreadSet::cut_within_period(std::int64_t now_ns, bool takes_all) {
  if (!windows_.empty() && windows_.back().end_ns == kStillOpen) {
    windows_.back().end_ns = now_ns;
  }
  cut({.time_ns = now_ns,
       .step = step_,
       .verdict = intake_ == Intake::on_trial ? Verdict::on_trial : Verdict::kept},
      takes_all);
  update_windows(now_ns + 1);
}

void ThreadSet::cut(CutPoint point, bool takes_all) {
  TableGrowth& growth = shared_->keys->growth();
  // Folding takes milliseconds, so a step's end does it early, where no operator pays for it.
  // Records that stay in the logs need their keys.
  const bool frees_keys = takes_all && growth.is_nearly_full();
  point.time_ns = last_cut_ns_ =
      cuts_late() ? std::max(point.time_ns, last_cut_ns_) : point.time_ns;
  const std::int64_t until_ns = takes_all ? kStillOpen : point.time_ns;
  was_cut_on_trial_ = point.verdict == Verdict::on_trial;
  point.cycle = cycle_;
  point.windows = std::exchange(windows_, {});
  Cut cut{.point = std::move(point)};
  cut.threads.reserve(threads_.size());
  const std::size_t blocks = shared_->blocks_since_cut.exchange(0);
  std::erase_if(threads_, [&](const std::shared_ptr<ThreadLog>& thread) {
    ThreadCut& own = cut.threads.emplace_back(thread->cut(settings(), frees_keys, until_ns));
    own.has_exited = own.has_exited && !was_cut_on_trial_;  // A trial may yet be taken back.
    if (own.has_exited) {
      ranges_of_exited_ += thread->ranges_begun();
      thread->close();
    }
    return own.has_exited;
  });
  accounting_->post(
      [results = results_, cut = std::move(cut)]() mutable { results->add(std::move(cut)); },
      blocks);
  if (frees_keys) {
    // Under our lock, so that threads which fill their caches meanwhile wait, and add no more.
    accounting_->run_and_wait([this] { results_->fold_rows(); });
    growth.note_flush(growth.total());
  }
}

}  // namespace stepscope::detail
