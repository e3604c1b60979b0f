#include "model/step_log.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "model/profile_data.h"

namespace stepscope::detail {
namespace {

void absorb(StepLog::Span& span, const StepLog::Span& later) {
  span.steps += later.steps;
  span.total_ns += later.total_ns;
  span.max_ns = std::max(span.max_ns, later.max_ns);
}

void join_neighbours(StepLog& log) {
  for (std::size_t index = 0; index < log.spans.size(); ++index) {
    if (index % 2 == 0) {
      log.spans[index / 2] = log.spans[index];
    } else {
      absorb(log.spans[index / 2], log.spans[index]);
    }
  }
  log.spans.resize((log.spans.size() + 1) / 2);
  log.steps_per_span *= 2;
}

void add_latest(StepLog& log, std::int64_t time_ns) {
  if (log.latest_ns.size() == StepLog::kLatestKept) {
    log.latest_ns.erase(log.latest_ns.begin());
  }
  log.latest_ns.push_back(time_ns);
}

void add_if_slow(StepLog& log, StepLog::Timed step) {
  std::vector<StepLog::Timed>& slowest = log.slowest;
  slowest.insert(
      std::ranges::upper_bound(slowest, step.time_ns, std::greater{}, &StepLog::Timed::time_ns),
      step);
  slowest.resize(std::min(slowest.size(), StepLog::kSlowestKept));
}

std::int64_t end_of(const StepLog::Span& span) {
  return span.first_step + span.steps;
}

void forget_from(StepLog& log, std::int64_t step) {
  if (end_of(log.spans.back()) <= step) {
    return;
  }
  const auto keep_earlier = [step](auto& list) {
    for (const auto all = std::exchange(list, {}); const auto& item : all.items()) {
      if (item.step < step) {
        list.add(item);
      }
    }
  };
  std::erase_if(log.spans, [step](const StepLog::Span& span) { return end_of(span) > step; });
  log.latest_ns.clear();
  keep_earlier(log.passes);
  keep_earlier(log.system);
}

void add_sums(StepLog& log, const StepLog& more) {
  const auto lacks_split = [](const StepLog& each) {
    return each.statistics.count > 0 && each.wall.total_ns == 0;
  };
  const bool is_whole = !lacks_split(log) && !lacks_split(more);
  log.wall.total_ns += more.wall.total_ns;
  log.wall.compiling_in_steps_ns += more.wall.compiling_in_steps_ns;
  for (const auto& [name, part] : kWallParts) {
    log.wall.*part += more.wall.*part;
  }
  log.wall = is_whole ? log.wall : WallSplit{};
  for (const auto& [name, amount] : more.counts.sums()) {
    log.counts.add(name, amount);
  }
  log.calls += more.calls;
  log.recorded_calls += more.recorded_calls;
  if (more.data_wait_ns) {
    log.data_wait_ns = log.data_wait_ns.value_or(0) + *more.data_wait_ns;
  }
  for (const LossCurve::Point& point : more.loss.points()) {
    log.loss.add(point);
  }
}

}  // namespace

void OtherTimes::add(const OtherTimes& more) {
  setup_ns += more.setup_ns;
  between_steps_ns += more.between_steps_ns;
  teardown_ns += more.teardown_ns;
  validation += more.validation;
  checkpoints += more.checkpoints;
  checkpoints_between_steps_ns += more.checkpoints_between_steps_ns;
}

TimedCalls& TimedCalls::operator+=(const TimedCalls& more) {
  steps += more.steps;
  for (const auto& [phase, time_ns] : kTimedCalls) {
    this->*time_ns += more.*time_ns;
  }
  return *this;
}

bool CountTotals::add(std::string_view name, double amount) {
  if (const auto known = sums_.find(name); known != sums_.end()) {
    known->second += amount;
    return true;
  }
  return sums_.size() < kMostNames && sums_.emplace(name, amount).second;
}

void StepLog::add(std::int64_t step, std::int64_t time_ns) {
  if (statistics.count == 0 || time_ns > statistics.max_ns) {
    slowest_step = step;
  }
  statistics.add(time_ns, 0);
  add_latest(*this, time_ns);
  add_if_slow(*this, {.step = step, .time_ns = time_ns});
  if (spans.empty() || spans.back().steps >= steps_per_span) {
    if (spans.size() == kMostSpans) {
      join_neighbours(*this);
    }
    spans.push_back({.first_step = step});
  }
  absorb(spans.back(), {.steps = 1, .total_ns = time_ns, .max_ns = time_ns});
}

void StepLog::merge(const StepLog& more) {
  other.add(more.other);
  add_sums(*this, more);
  for (const Timed& step : more.slowest) {
    add_if_slow(*this, step);
  }
  if (more.statistics.count == 0) {
    return;
  }
  if (statistics.count == 0 || more.statistics.max_ns > statistics.max_ns) {
    slowest_step = more.slowest_step;
  }
  statistics.merge(more.statistics);
  if (!spans.empty() && !more.spans.empty()) {
    if (end_of(more.spans.back()) <= end_of(spans.back())) {
      return;
    }
    forget_from(*this, more.spans.front().first_step);
  }
  spans.insert(spans.end(), more.spans.begin(), more.spans.end());
  if (spans.size() > kMostSpans) {
    steps_per_span = 1;  // Only `add` needs it, and nothing is added to a sum.
    join_neighbours(*this);
  }
  for (const std::int64_t time_ns : more.latest_ns) {
    add_latest(*this, time_ns);
  }
  for (const Timed& pass : more.passes.items()) {
    passes.add(pass);
  }
  for (const SystemSample& sample : more.system.items()) {
    system.add(sample);
  }
}

StepHistory StepLog::history() const {
  if (statistics.count == 0) {
    return {};
  }
  StepHistory history{
      .steps = statistics.count,
      .mean = to_microseconds(statistics.total_ns) / static_cast<double>(statistics.count),
      .min = to_microseconds(statistics.min_ns),
      .max = to_microseconds(statistics.max_ns),
      .p50 = statistics.percentile_ns(50) / 1000,
      .p95 = statistics.percentile_ns(95) / 1000,
      .p99 = statistics.percentile_ns(99) / 1000,
      .slowest_step = slowest_step};
  for (const Span& span : spans) {
    history.spans.push_back(
        {.first_step = span.first_step,
         .steps = span.steps,
         .mean = to_microseconds(span.total_ns) / static_cast<double>(span.steps),
         .max = to_microseconds(span.max_ns)});
  }
  std::ranges::transform(latest_ns, std::back_inserter(history.latest), to_microseconds);
  return history;
}

}  // namespace stepscope::detail
