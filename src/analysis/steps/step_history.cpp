#include "analysis/steps/step_history.h"

#include <algorithm>
#include <cmath>

#include "model/roles.h"

namespace stepscope::detail {

StepLog step_log_of(const ProfileData& data, const RankAnalysis& rank, bool ends_in_stub) {
  StepLog log = data.step_log;
  const bool has_only_events = data.step_log.spans.empty() && rank.step_count > 0;
  const std::size_t count = rank.steps.size() - (ends_in_stub ? 1 : 0);
  for (std::size_t index = 0; has_only_events && index < count; ++index) {
    const StepAnalysis& step = rank.steps[index];
    const std::int64_t number = step.step.value_or(static_cast<std::int64_t>(index));
    if (const auto pass = std::ranges::find(step.phases, kValidationName, &NamedTime::name);
        pass != step.phases.end()) {
      log.passes.add({.step = number, .time_ns = std::llround(1000 * pass->time_us)});
    }
    log.add(number, std::llround(1000 * step.parts_us.total));
  }
  return log;
}

void add_whole_run(RankAnalysis& rank, const ProfileData& data, bool ends_in_stub) {
  const StepLog log = step_log_of(data, rank, ends_in_stub);
  if (const StepHistory history = log.history(); history.steps > 0) {
    rank.step_times = {.mean = history.mean,
                       .p50 = history.p50,
                       .p95 = history.p95,
                       .p99 = history.p99,
                       .max = history.max,
                       .slowest_step = history.slowest_step};
  }
  for (const StepLog::Timed& step : log.slowest) {
    rank.slowest_steps.push_back({.step = step.step, .time_us = to_microseconds(step.time_ns)});
  }
  // Traces, and summaries from before there were totals, have only the rows.
  Tally passes = log.other.validation;
  for (const StatisticsEntry& entry : data.entries) {
    if (log.other.validation.count == 0 && entry.key->kind == RangeKind::validation) {
      passes += {.count = entry.statistics.count, .time_ns = entry.statistics.total_ns};
    }
  }
  const auto occurrences = [](Tally tally) {
    return Occurrences{.count = tally.count, .time_us = to_microseconds(tally.time_ns)};
  };
  rank.step_rule = data.step_rule;
  rank.setup_us = to_microseconds(log.other.setup_ns);
  rank.between_steps_us = to_microseconds(log.other.between_steps_ns);
  rank.teardown_us = to_microseconds(log.other.teardown_ns);
  rank.validation = occurrences(passes);
  rank.checkpoints = occurrences(log.other.checkpoints);
}

}  // namespace stepscope::detail
