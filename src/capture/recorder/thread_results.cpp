#include "capture/recorder/thread_results.h"

#include <algorithm>
#include <utility>

namespace stepscope::detail {
namespace {

constexpr std::size_t kLongestHeldList = 4096;

}  // namespace

ThreadResults::ThreadResults(KeyRegistry& keys, EventStore& store,
                             std::shared_ptr<const ThreadInfo> thread)
    : log_(store, keys, thread),
      table_(keys),
      thread_(std::move(thread)),
      store_(&store),
      keys_(&keys) {}

void ThreadResults::begin_trial() {
  if (trial_ == 0) {
    last_trial_ = (last_trial_ % (kUndecided - 1)) + 1;
    trial_ = last_trial_;
    allocations_before_trial_ = allocations_.size();
  }
}

void ThreadResults::keep_trial() {
  count_late_bucket();
  for (const Sample& sample : held_samples_) {
    sample.statistics->add(sample.duration_ns, sample.self_ns);
  }
  for (const EventRecord& event : held_events_) {
    log_.append(event);
  }
  if (spill_) {
    for (const auto& [target, statistics] : spill_->statistics) {
      target->merge(statistics);
    }
    log_.take_from(spill_->log);
  }
  allocations_before_trial_ = allocations_.size();
  discard_trial();
}

void ThreadResults::discard_trial() {
  if (trial_ != 0) {
    allocations_.resize(allocations_before_trial_);
  }
  held_samples_.clear();
  held_events_.clear();
  spill_.reset();
  trial_ = 0;
}

void ThreadResults::copy_events_to(Segment& segment) const {
  log_.copy_to(segment);
  segment.allocations.insert(segment.allocations.end(), allocations_.begin(), allocations_.end());
  segment.dropped_events += dropped_allocations_;
  segment.cut_ranges += cut_ranges_;
}

void ThreadResults::move_events_to(Segment& segment) {
  log_.move_to(segment);
  segment.allocations.insert(segment.allocations.end(), allocations_.begin(), allocations_.end());
  allocations_.clear();
  allocations_before_trial_ = 0;
  segment.dropped_events += std::exchange(dropped_allocations_, 0);
  segment.cut_ranges += std::exchange(cut_ranges_, 0);
}

template <class Rows>
void ThreadResults::add_to(Rows& rows, const KeyTable::Row& row, Statistics statistics) const {
  // A step's row may be given back self time after its call has been moved on.
  if (statistics.count > 0 || statistics.self_ns != 0) {
    StatisticsEntry entry{
        .key = row.key.get(), .thread = thread_, .statistics = std::move(statistics)};
    rows.add(std::move(entry), row.added_at);
  }
}

void ThreadResults::copy_statistics_to(RowSnapshot& rows) {
  count_late_bucket();
  std::unordered_map<const Statistics*, Statistics> waiting;
  undecided_.add_to(
      [&](Statistics& row, bool /*in_tail*/) -> Statistics& { return waiting[&row]; });
  for (const KeyTable::Row& row : table_.rows()) {
    Statistics statistics = row.statistics;
    if (const auto more = waiting.find(&row.statistics); more != waiting.end()) {
      statistics.merge(more->second);
    }
    add_to(rows, row, std::move(statistics));
  }
}

void ThreadResults::move_statistics_to(RowStore& rows) {
  count_late_bucket();
  for (KeyTable::Row& row : table_.rows()) {
    add_to(rows, row, std::exchange(row.statistics, {}));
  }
}

void ThreadResults::flush(RowStore& rows, RowStore& trial_rows) {
  log_.finish_run();
  flushed_keys_ = hold_keys_of(held_events_);
  move_statistics_to(rows);
  for (const Sample& sample : std::exchange(held_samples_, {})) {
    spill().statistics[sample.statistics].add(sample.duration_ns, sample.self_ns);
  }
  if (spill_) {
    spill_->log.finish_run();
    for (auto& [target, statistics] : std::exchange(spill_->statistics, {})) {
      add_to(trial_rows, KeyTable::row_of(*target), std::move(statistics));
    }
  }
}

void ThreadResults::add_bytes(Trial trial, Statistics& statistics, const MemoryFigures& figures) {
  if (figures.net.total == 0 && figures.net.self == 0 && figures.allocated.total == 0) {
    return;
  }
  if (trial == kUndecided) {
    undecided_.add(statistics, figures);
  } else {
    (is_on(trial) ? spill().statistics[&statistics] : statistics).memory += figures;
  }
}

void ThreadResults::charge_for(const Key& key) {
  (held_events_.size() < kLongestHeldList ? log_ : spill().log).charge_for(key);
}

void ThreadResults::add_allocation(const AllocationRecord& allocation) {
  if (allocations_.size() < store_->most_allocations()) {
    allocations_.push_back(allocation);
  } else {
    ++dropped_allocations_;
  }
}

void ThreadResults::decide(Stage before_tail, Stage tail) {
  count_late_bucket();
  undecided_.add_to([&](Statistics& row, bool in_tail) -> Statistics& {
    const Stage stage = in_tail ? tail : before_tail;
    return stage == Stage::none ? row : table_.with_stage(row, stage);
  });
  undecided_.clear();
}

void ThreadResults::hold(Statistics& statistics, std::int64_t duration_ns, std::int64_t self_ns) {
  if (held_samples_.size() < kLongestHeldList) {
    held_samples_.push_back(
        {.statistics = &statistics, .duration_ns = duration_ns, .self_ns = self_ns});
  } else {
    spill().statistics[&statistics].add(duration_ns, self_ns);
  }
}

void ThreadResults::hold(const EventRecord& event) {
  if (held_events_.size() < kLongestHeldList) {
    held_events_.push_back(event);
  } else {
    spill().log.append(event);
  }
}

ThreadResults::Spill& ThreadResults::spill() {
  return spill_ ? *spill_
                : spill_.emplace(Spill{.statistics = {}, .log = {*store_, *keys_, thread_}});
}

}  // namespace stepscope::detail
