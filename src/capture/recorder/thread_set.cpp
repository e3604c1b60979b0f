#include "capture/recorder/thread_set.h"

#include <utility>

namespace stepscope::detail {
namespace {

constexpr std::size_t kThreadsKeptApart = 128;

void append(Segment& segment, const Segment& more) {
  segment.runs.insert(segment.runs.end(), more.runs.begin(), more.runs.end());
  segment.allocations.insert(segment.allocations.end(), more.allocations.begin(),
                             more.allocations.end());
  segment.dropped_events += more.dropped_events;
  segment.cut_ranges += more.cut_ranges;
}

}  // namespace

void ThreadSet::close() {
  const std::scoped_lock lock(mutex_);
  for (const auto& thread : std::exchange(threads_, {})) {
    thread->set_intake(Intake::off, 0, nullptr);
    thread->close();
  }
}

std::shared_ptr<ThreadRecorder> ThreadSet::add(ThreadInfo thread) {
  auto recorder = std::make_shared<ThreadRecorder>(*commons_, weak_from_this(),
                                                   std::make_shared<ThreadInfo>(std::move(thread)));
  const std::scoped_lock lock(mutex_);
  if (threads_.size() >= kThreadsKeptApart) {
    retire_spent_threads();
  }
  recorder->set_collecting(collecting_);
  recorder->set_validation(in_validation_);
  recorder->set_intake(intake_, 0, nullptr);
  threads_.push_back(recorder);
  return recorder;
}

void ThreadSet::set_intake(Intake intake, std::int64_t now_ns, Segment* segment) {
  const std::scoped_lock lock(mutex_);
  intake_ = intake;
  if (intake != Intake::on_trial && on_trial_.row_count() > 0) {
    RowStore tried = std::exchange(on_trial_, RowStore(limits_));
    if (intake == Intake::on) {
      open_cycle_.edit().add(std::move(tried));
    }
  }
  if (segment != nullptr) {
    append(*segment, std::exchange(retired_events_, {}));
  }
  for (const auto& thread : threads_) {
    thread->set_intake(intake, now_ns, segment);
  }
}

void ThreadSet::set_collecting(bool collecting) {
  const std::scoped_lock lock(mutex_);
  collecting_ = collecting;
  for (const auto& thread : threads_) {
    thread->set_collecting(collecting);
  }
}

void ThreadSet::set_validation(bool in_validation) {
  const std::scoped_lock lock(mutex_);
  in_validation_ = in_validation;
  for (const auto& thread : threads_) {
    thread->set_validation(in_validation);
  }
}

bool ThreadSet::move_stretches_to(std::vector<Stretch>& stretches) {
  const std::scoped_lock lock(mutex_);
  bool is_whole = true;
  for (const auto& thread : threads_) {
    is_whole = thread->move_stretches_to(stretches) && is_whole;
  }
  return is_whole;
}

std::int64_t ThreadSet::ranges_begun() const {
  const std::scoped_lock lock(mutex_);
  std::int64_t ranges = retired_ranges_;
  for (const auto& thread : threads_) {
    ranges += thread->ranges_begun();
  }
  return ranges;
}

void ThreadSet::add_entries(std::vector<StatisticsEntry> entries) {
  const std::scoped_lock lock(mutex_);
  TableGrowth& growth = commons_->keys->growth();
  RowStore& rows = open_cycle_.edit();
  const std::size_t rows_before = rows.row_count();
  for (StatisticsEntry& entry : entries) {
    rows.add(std::move(entry), growth.total());
  }
  growth.add((rows.row_count() - rows_before) * kRowBytes);
}

RowSnapshot ThreadSet::copy(Segment& segment, Cycles cycles) const {
  const std::scoped_lock lock(mutex_);
  RowSnapshot rows(limits_, commons_->keys);
  if (cycles == Cycles::all) {
    rows.share(earlier_cycles_.share());
  }
  rows.share(open_cycle_.share());
  append(segment, retired_events_);
  for (const auto& thread : threads_) {
    thread->copy_to(rows, segment);
  }
  return rows;
}

void ThreadSet::end_cycle() {
  const std::scoped_lock lock(mutex_);
  RowStore& earlier = earlier_cycles_.edit();
  earlier.add(std::exchange(open_cycle_.edit(), RowStore(limits_)));
  for (const auto& thread : threads_) {
    thread->end_cycle(earlier);
  }
}

void ThreadSet::make_room() {
  const std::scoped_lock lock(mutex_);
  if (threads_.empty() || !commons_->keys->growth().is_nearly_full()) {
    return;
  }
  KeyRegistry& keys = *commons_->keys;
  const std::uint64_t total_before = keys.growth().total();
  for (const auto& thread : threads_) {
    thread->flush(open_cycle_.edit(), on_trial_);
  }
  for (RowStore* rows : {&open_cycle_.edit(), &earlier_cycles_.edit(), &on_trial_}) {
    rows->fold();
  }
  keys.free_unused();
  // Last, so that threads which fill their tables meanwhile wait here, and add no more.
  keys.growth().note_flush(total_before);
}

void ThreadSet::retire_spent_threads() {
  const auto all_retired = std::make_shared<const ThreadInfo>(ThreadInfo{.name = "exited threads"});
  std::erase_if(threads_, [&](const std::shared_ptr<ThreadRecorder>& thread) {
    if (!thread->is_spent()) {
      return false;
    }
    thread->set_intake(Intake::on, 0, &retired_events_);
    thread->retire(open_cycle_.edit(), all_retired);
    if (auto& kept = retired_events_.allocations;
        kept.size() > commons_->store.most_allocations()) {
      retired_events_.dropped_events +=
          static_cast<std::int64_t>(kept.size() - commons_->store.most_allocations());
      kept.resize(commons_->store.most_allocations());
    }
    retired_ranges_ += thread->ranges_begun();
    thread->set_intake(Intake::off, 0, nullptr);
    thread->close();
    return true;
  });
}

}  // namespace stepscope::detail
