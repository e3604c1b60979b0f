#include "analysis/findings/one_offs.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "accounting/step_time.h"

namespace stepscope::detail {
namespace {

/// Traces have no `CompileLog`, but their events show which steps compiled.
CompileLog compiling_steps_in_events(const ProfileData& data) {
  CompileLog log;
  if (std::ranges::none_of(data.entries, [](auto& entry) { return is_compilation(*entry.key); })) {
    return log;
  }
  std::map<std::int64_t, const EventRecord*> steps_by_start;
  std::vector<const EventRecord*> compilations;
  for (const auto& segment : data.segments) {
    for (const EventRun& run : segment->runs) {
      for (const EventRecord& event : run.events) {
        if (event.key->kind == RangeKind::step) {
          steps_by_start[event.start_ns] = &event;
        } else if (is_compilation(*event.key)) {
          compilations.push_back(&event);
        }
      }
    }
  }
  for (const EventRecord* compilation : compilations) {
    const auto next = steps_by_start.upper_bound(compilation->start_ns);
    const EventRecord* step = next != steps_by_start.begin() ? std::prev(next)->second : nullptr;
    if (step != nullptr && compilation->end_ns <= step->end_ns) {
      const std::int64_t time_ns =
          log.time_in_step_ns(step->sequence) + (compilation->end_ns - compilation->start_ns);
      log.add(CompilingStep{.step = step->sequence,
                            .time_ns = std::min(time_ns, step->end_ns - step->start_ns)});
    }
  }
  return log;
}

/// 0 for a step that was not recorded.
std::int64_t time_in_collectives_ns(const CollectiveLog& log, std::int64_t step) {
  std::int64_t longest_ns = 0;
  for (const CollectiveLog::Periods& periods : std::views::values(log.process_groups)) {
    if (const auto period = periods.find(step >> log.shift); period != periods.end()) {
      longest_ns = std::max(longest_ns, period->second.time_ns);
    }
  }
  return longest_ns;
}

void find_spike(OneOffs& found, const ProfileData& data, const StepTotals& totals,
                const StepLog& log) {
  constexpr std::int64_t kFewestSteps = 5;
  constexpr std::int64_t kTimesSlower = 4;
  std::vector<StepLog::Timed> slowest = log.slowest;
  std::erase_if(slowest, [&](const StepLog::Timed& each) {
    return log.spans.empty() || each.step == log.spans.front().first_step ||
           found.has_compiled_in(each.step, 1);
  });
  if (log.statistics.count < kFewestSteps || slowest.size() < 2 ||
      slowest[0].time_ns / kTimesSlower < slowest[1].time_ns) {
    return;
  }
  found.spike_ns = std::max<std::int64_t>(
      slowest[0].time_ns - std::llround(log.statistics.percentile_ns(50)), 0);
  const auto shows_it = [&](const StatisticsEntry& entry) {
    return (entry.key->kind == RangeKind::step || entry.key->kind == RangeKind::hook) &&
           found.may_be_spike(entry.statistics.max_ns);
  };
  found.is_spike_recorded =
      std::ranges::any_of(data.entries, shows_it) &&
      StepTime::of_phases(totals.usual_phases().time_ns).recurring_ns() > found.spike_ns;
}

}  // namespace

bool is_compilation(const Key& key) {
  return key.kind == RangeKind::compilation ||
         key.name == "_compile.compile_inner (dynamo_timed)" ||
         key.name == "backward._backward_impl (dynamo_timed)";
}

bool OneOffs::has_compiled_in(std::int64_t first, std::int64_t count) const {
  const auto next = std::ranges::lower_bound(job.steps, first, {}, &CompilingStep::step);
  return next != job.steps.end() ? next->step - first < count
                                 : job.steps.size() == CompileLog::kMostSteps;
}

OneOffs find_one_offs(const ProfileData& data, const StepTotals& totals, const StepLog& steps,
                      const CompileLog& job) {
  const CompileLog own = data.compiler.empty() ? compiling_steps_in_events(data) : data.compiler;
  OneOffs found{.job = {.steps = job.steps}};
  found.job.merge({.steps = own.steps});
  for (const CompilingStep& each : found.job.steps) {
    if (each.step == 0) {
      continue;
    }
    const std::int64_t own_ns = own.time_in_step_ns(each.step);
    found.compiling_ns += own_ns;
    found.awaiting_compilers_ns +=
        std::min(each.time_ns - own_ns, time_in_collectives_ns(totals.collectives, each.step));
  }
  found.compiling_in_rows_ns = data.run.source == Source::torch_trace ? found.compiling_ns : 0;
  // Our own traces may be thinned to the slowest steps, so they cannot show that one stands alone.
  if (!data.step_log.spans.empty() || data.run.source == Source::torch_trace) {
    find_spike(found, data, totals, steps);
  }
  return found;
}

}  // namespace stepscope::detail
