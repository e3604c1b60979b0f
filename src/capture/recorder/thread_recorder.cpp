#include "capture/recorder/thread_recorder.h"

#include <utility>

#include "capture/recorder/thread_set.h"

namespace stepscope::detail {

ThreadRecorder::ThreadRecorder(Commons& commons, std::weak_ptr<ThreadSet> set,
                               std::shared_ptr<const ThreadInfo> thread)
    : thread_id_(thread->id),
      torch_id_(short_thread_id(thread->torch_id)),
      commons_(&commons),
      results_(std::make_unique<ThreadResults>(*commons.keys, commons.store, std::move(thread))),
      set_(std::move(set)) {}

void ThreadRecorder::forget(OpenRange& range) {
  std::shared_ptr<ThreadRecorder> last_owner;
  const std::scoped_lock lock(lock_);
  settle_one(last_owner);
  if (range.open) {
    stack_.forget(range);
  }
}

HeldKey ThreadRecorder::key_of(const OpenRange& range) const {
  const std::scoped_lock lock(lock_);
  return range.open ? hold(*range.key) : nullptr;
}

HeldKey ThreadRecorder::frame_key(std::string_view name, const Key* caller) {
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
  return hold(*(slot != nullptr ? slot : add_key(hash, name, context, add_caller))->key);
}

void ThreadRecorder::add_bare_event(const Key& key, std::int64_t start_ns, std::int64_t end_ns) {
  const std::scoped_lock lock(lock_);
  log_bare_event(key, start_ns, end_ns);
}

void ThreadRecorder::log_bare_event(const Key& key, std::int64_t start_ns, std::int64_t end_ns) {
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
  const std::scoped_lock lock(lock_);
  log_bare_event(*results_->table().label(name_of(stage), context)->key, start_ns, end_ns);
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

void ThreadRecorder::copy_to(RowSnapshot& rows, Segment& segment) const {
  const std::scoped_lock lock(lock_);
  results_->copy_statistics_to(rows);
  results_->copy_events_to(segment);
}

void ThreadRecorder::end_cycle(RowStore& rows) {
  const std::scoped_lock lock(lock_);
  results_->decide(Stage::none, Stage::none);
  results_->move_statistics_to(rows);
}

void ThreadRecorder::retire(RowStore& rows, std::shared_ptr<const ThreadInfo> heir) {
  std::unique_lock lock(lock_);
  results_->credit_to(std::move(heir));
  lock.unlock();
  end_cycle(rows);
}

void ThreadRecorder::flush(RowStore& rows, RowStore& trial_rows) {
  const std::scoped_lock lock(lock_);
  results_->flush(rows, trial_rows);
  results_->table().clear([this](const auto& renew) {
    stack_.for_each_row(renew);
    results_->undecided().for_each_row(renew);
  });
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
  const bool takes_all = taking_ && collecting_ && !stack_.in_compilation();
  accepting_ = takes_all && !commons_->keys->growth().is_full();
  return takes_all || (taking_ && kind > RangeKind::user);
}

bool ThreadRecorder::get_ready_for(RangeKind kind) {
  if (taking_ && commons_->keys->growth().is_full()) {
    // The set's lock comes before any thread's. The capture may end while we hold neither.
    lock_.unlock();
    const std::unique_ptr<SpinLock, void (*)(SpinLock*)> relock(
        &lock_, [](SpinLock* lock) { lock->lock(); });
    if (const std::shared_ptr<ThreadSet> set = set_.lock()) {
      set->make_room();
    }
  }
  return accepts(kind);
}

const KeyTable::Slot* ThreadRecorder::begin_compilation(OpenRange& range) {
  range.kind = RangeKind::compilation;
  range.activity = Activity::compilation;
  range.place = {};
  accepting_ = false;  // What runs now is tracing on made-up tensors, not the model's work.
  return results_->table().label(kCompilationName, {.kind = range.kind});
}

}  // namespace stepscope::detail
