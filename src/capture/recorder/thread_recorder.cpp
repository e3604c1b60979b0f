#include "capture/recorder/thread_recorder.h"

#include <utility>

namespace stepscope::detail {

ThreadRecorder::ThreadRecorder(Commons& commons, std::shared_ptr<const ThreadInfo> thread)
    : thread_id_(thread->id),
      torch_id_(short_thread_id(thread->torch_id)),
      commons_(&commons),
      results_(std::make_unique<ThreadResults>(*commons.keys, commons.store, std::move(thread))) {}

void ThreadRecorder::forget(OpenRange& range) {
  std::shared_ptr<ThreadRecorder> last_owner;
  const std::scoped_lock lock(lock_);
  settle_one(last_owner);
  if (range.open) {
    stack_.forget(range);
  }
}

const Key* ThreadRecorder::frame_key(std::string_view name, const Key* caller) {
  const auto add_caller = [caller](auto& key) {
    if (caller != nullptr) {
      key.add_caller(*caller);
    }
  };
  const KeyContext context{.kind = RangeKind::frame};
  KeyHasher hasher(name);
  add_caller(hasher);
  const std::uint64_t hash = hasher.finish(context);
  const std::scoped_lock lock(lock_);
  const KeyTable::Slot* slot = results_->table().find(hash);
  return (slot != nullptr ? slot : add_key(hash, name, context, add_caller))->key;
}

void ThreadRecorder::add_bare_event(const Key& key, std::int64_t start_ns, std::int64_t end_ns) {
  const std::scoped_lock lock(lock_);
  if (results_->keeps_events()) {
    results_->add_event(results_->trial(), {.key = &key,
                                            .start_ns = start_ns,
                                            .end_ns = end_ns,
                                            .sequence = -1,
                                            .forward_thread = 0,
                                            .async = 0});
  }
}

void ThreadRecorder::lead() {
  const std::scoped_lock lock(lock_);
  stages_.lead();
}

bool ThreadRecorder::move_stretches_to(std::vector<Stretch>& stretches) {
  const std::scoped_lock lock(lock_);
  stages_.stop_leading();
  return stages_.move_to(stretches);
}

void ThreadRecorder::add_inferred(Stage stage, std::int64_t start_ns, std::int64_t end_ns) {
  const KeyContext context{.kind = RangeKind::phase, .inferred = true};
  std::unique_lock lock(lock_);
  const Key& key = *results_->table().label(name_of(stage), context)->key;
  lock.unlock();
  add_bare_event(key, start_ns, end_ns);
}

bool ThreadRecorder::takes_operators() {
  const std::scoped_lock lock(lock_);
  return accepts(RangeKind::op);
}

void ThreadRecorder::set_intake(Intake intake, std::int64_t now_ns, Segment* segment) {
  const std::scoped_lock lock(lock_);
  taking_ = intake != Intake::off;
  accepts(RangeKind::op);
  switch (intake) {
    case Intake::off:
      stack_.forget_trial();
      results_->discard_trial();
      stack_.cut(now_ns);
      stages_.stop_leading();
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
  accepting_ = taking_ = false;
}

void ThreadRecorder::set_collecting(bool collecting) {
  const std::scoped_lock lock(lock_);
  collecting_ = collecting;
  accepts(RangeKind::op);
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

void ThreadRecorder::copy_to(std::vector<StatisticsEntry>& entries, Segment& segment,
                             Cycles cycles) const {
  const std::scoped_lock lock(lock_);
  results_->copy_statistics_to(entries, cycles);
  results_->copy_events_to(segment);
}

void ThreadRecorder::end_cycle() {
  const std::scoped_lock lock(lock_);
  results_->end_cycle();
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

bool ThreadRecorder::accepts(RangeKind kind) {
  accepting_ = taking_ && collecting_ && !stack_.in_compilation();
  return accepting_ || (taking_ && kind > RangeKind::user);
}

const KeyTable::Slot* ThreadRecorder::begin_compilation(OpenRange& range) {
  range.kind = RangeKind::compilation;
  range.activity = Activity::compilation;
  range.place = {};
  accepting_ = false;  // What runs now is tracing on made-up tensors, not the model's work.
  return results_->table().label(kCompilationName, {.kind = range.kind});
}

}  // namespace stepscope::detail
