#include "capture/recorder/thread_recorder.h"

#include <utility>

namespace stepscope::detail {

ThreadRecorder::ThreadRecorder(KeyRegistry& keys, EventStore& store,
                               std::shared_ptr<const ThreadInfo> thread)
    : results_(std::make_unique<ThreadResults>(keys, store, std::move(thread))) {}

void ThreadRecorder::forget(OpenRange& range) {
  std::shared_ptr<ThreadRecorder> last_owner;
  const std::scoped_lock lock(lock_);
  settle_one(last_owner);
  if (range.open) {
    stack_.forget(range);
  }
}

void ThreadRecorder::set_intake(Intake intake, std::int64_t now_ns, Segment* segment) {
  const std::scoped_lock lock(lock_);
  accepting_ = intake != Intake::off;
  switch (intake) {
    case Intake::off:
      stack_.forget_trial();
      results_->discard_trial();
      stack_.cut(now_ns);
      break;
    case Intake::on_trial:
      results_->begin_trial();
      break;
    case Intake::on:
      results_->keep_trial();
      break;
  }
  if (segment != nullptr) {
    if (exited_) {
      results_->release_block();
    }
    results_->move_events_to(*segment);
  }
}

void ThreadRecorder::mute() {
  const std::scoped_lock lock(lock_);
  accepting_ = false;
}

void ThreadRecorder::set_validation(bool in_validation) {
  const std::scoped_lock lock(lock_);
  in_validation_ = in_validation;
}

void ThreadRecorder::set_phase(const Key* phase) {
  const std::scoped_lock lock(lock_);
  phase_ = phase != nullptr ? phase->id + 1 : 0;
}

std::int64_t ThreadRecorder::ranges_begun() const {
  const std::scoped_lock lock(lock_);
  return ranges_begun_;
}

void ThreadRecorder::copy_to(std::vector<StatisticsEntry>& entries, Segment& segment) const {
  const std::scoped_lock lock(lock_);
  results_->copy_statistics_to(entries);
  results_->copy_events_to(segment);
}

bool ThreadRecorder::is_spent() const {
  const std::scoped_lock lock(lock_);
  return exited_ && ranges_owed_ == 0;
}

void ThreadRecorder::close() {
  const std::scoped_lock lock(lock_);
  results_.reset();
  if (ranges_owed_ > 0) {
    keep_alive_ = shared_from_this();
  }
}

}  // namespace stepscope::detail
