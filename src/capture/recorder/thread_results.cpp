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
    last_trial_ = std::max<Trial>(last_trial_ + 1, 1);
    trial_ = last_trial_;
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
  discard_trial();
}

void ThreadResults::discard_trial() {
  held_samples_.clear();
  held_events_.clear();
  spill_.reset();
  trial_ = 0;
}

void ThreadResults::copy_events_to(Segment& segment) const {
  log_.copy_to(segment);
  segment.unkeyed_calls += unkeyed_calls_;
  segment.cut_ranges += cut_ranges_;
}

void ThreadResults::move_events_to(Segment& segment) {
  log_.move_to(segment);
  segment.unkeyed_calls += std::exchange(unkeyed_calls_, 0);
  segment.cut_ranges += std::exchange(cut_ranges_, 0);
}

void ThreadResults::copy_statistics_to(std::vector<StatisticsEntry>& entries, Cycles cycles) {
  count_late_bucket();
  for (const KeyTable::Row& row : table_.rows()) {
    Statistics statistics = row.statistics;
    if (cycles == Cycles::all && row.earlier_cycles) {
      statistics.merge(*row.earlier_cycles);
    }
    if (statistics.count > 0) {
      entries.push_back({.key = row.key, .thread = thread_, .statistics = std::move(statistics)});
    }
  }
}

void ThreadResults::end_cycle() {
  count_late_bucket();
  for (KeyTable::Row& row : table_.rows()) {
    if (row.earlier_cycles) {
      row.earlier_cycles->merge(std::exchange(row.statistics, {}));
    } else if (row.statistics.count > 0) {
      row.earlier_cycles = std::make_unique<Statistics>(std::exchange(row.statistics, {}));
    }
  }
}

void ThreadResults::add_bytes(Trial trial, Statistics& statistics, NetBytes bytes) {
  if (bytes.total != 0 || bytes.self != 0) {
    (is_on(trial) ? spill().statistics[&statistics] : statistics).memory += bytes;
  }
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
