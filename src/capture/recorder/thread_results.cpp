#include "capture/recorder/thread_results.h"

#include <algorithm>
#include <utility>

namespace stepscope::detail {
namespace {

constexpr std::size_t kLongestHeldList = 4096;

}  // namespace

ThreadResults::ThreadResults(KeyRegistry& keys, EventStore& store,
                             std::shared_ptr<const ThreadInfo> thread)
    : log_(store, thread), table_(keys), thread_(std::move(thread)), store_(&store) {}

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
  segment.unkeyed_calls += unkeyed_calls_;
  segment.cut_ranges += cut_ranges_;
}

void ThreadResults::move_events_to(Segment& segment) {
  log_.move_to(segment);
  segment.allocations.insert(segment.allocations.end(), allocations_.begin(), allocations_.end());
  allocations_.clear();
  allocations_before_trial_ = 0;
  segment.dropped_events += std::exchange(dropped_allocations_, 0);
  segment.unkeyed_calls += std::exchange(unkeyed_calls_, 0);
  segment.cut_ranges += std::exchange(cut_ranges_, 0);
}

void ThreadResults::copy_statistics_to(std::vector<StatisticsEntry>& entries, Cycles cycles) {
  count_late_bucket();
  std::unordered_map<const Statistics*, Statistics> waiting;
  undecided_.add_to(
      [&](Statistics& row, bool /*in_tail*/) -> Statistics& { return waiting[&row]; });
  for (const KeyTable::Row& row : table_.rows()) {
    Statistics statistics = row.statistics;
    if (const auto more = waiting.find(&row.statistics); more != waiting.end()) {
      statistics.merge(more->second);
    }
    if (cycles == Cycles::all && row.earlier_cycles != nullptr) {
      statistics.merge(*row.earlier_cycles);
    }
    if (statistics.count > 0) {
      entries.push_back({.key = row.key, .thread = thread_, .statistics = std::move(statistics)});
    }
  }
}

void ThreadResults::end_cycle() {
  decide(Stage::none, Stage::none);
  for (KeyTable::Row& row : table_.rows()) {
    if (row.earlier_cycles != nullptr) {
      row.earlier_cycles->merge(std::exchange(row.statistics, {}));
    } else if (row.statistics.count > 0) {
      row.earlier_cycles = &earlier_cycles_.emplace_back(std::exchange(row.statistics, {}));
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
  return spill_ ? *spill_ : spill_.emplace(Spill{.statistics = {}, .log = {*store_, thread_}});
}

}  // namespace stepscope::detail
