#include "accounting/completed_phases.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "accounting/step_time.h"

namespace stepscope::detail {
namespace {

/// Of the time of the loop's thread in steps. 0 if too few samples say so.
double sampled_share(const SampleSets& sets, std::string_view phase) {
  SampledTime whole;
  SampledTime part;
  for (const auto& samples : sets) {
    for (const Samples::Row& row : samples->rows) {
      const SampleContext& context = samples->contexts[row.context];
      if (context.on_loop_thread && context.when == When::step && !samples->is_exact &&
          context.phase != kValidationName && context.phase != kCompilationPhase) {
        whole += row.time;
        part += context.phase == phase ? row.time : SampledTime{};
      }
    }
  }
  constexpr std::int64_t kFewestSamples = 10;
  return part.samples < kFewestSamples || whole.total_ns() == 0
             ? 0
             : static_cast<double>(part.total_ns()) / static_cast<double>(whole.total_ns());
}

/// The times of `usual`, weighted so that the early steps stand only for themselves, and the later
/// ones for the steps that were not recorded too.
std::map<std::string, double> weighted_times_ns(const PhaseTotals& usual, const PhaseTotals& early,
                                                std::int64_t all_steps) {
  std::map<std::string, double> times_ns(usual.time_ns.begin(), usual.time_ns.end());
  const auto later_steps = static_cast<double>(usual.steps - early.steps);
  if (later_steps <= 0) {
    return times_ns;
  }
  constexpr double kLargestWeight = 10;  // Or one odd step among a few would set the mean.
  const double weight =
      std::clamp(static_cast<double>(all_steps - early.steps) / later_steps, 1.0, kLargestWeight);
  const double scale = static_cast<double>(usual.steps) /
                       (static_cast<double>(early.steps) + (weight * later_steps));
  for (auto& [name, time_ns] : times_ns) {
    const auto found = early.time_ns.find(name);
    const double early_ns =
        found == early.time_ns.end() ? 0 : std::min(static_cast<double>(found->second), time_ns);
    time_ns = scale * (early_ns + (weight * (time_ns - early_ns)));
  }
  return times_ns;
}

/// How much longer some calls take in a mean step than in a recorded one. None unless they are
/// timed in all steps.
std::optional<double> drift_ns(const StepLog& log, std::int64_t TimedCalls::* calls) {
  if (log.recorded_calls.steps == 0 || log.calls.steps == 0 || log.calls.*calls == 0) {
    return std::nullopt;
  }
  const auto mean_ns = [&](const TimedCalls& sum) {
    return static_cast<double>(sum.*calls) / static_cast<double>(sum.steps);
  };
  return mean_ns(log.calls) - mean_ns(log.recorded_calls);
}

}  // namespace

PhaseTotals with_sampled_loading(PhaseTotals recorded, const SampleSets& samples) {
  AmountsByName& times_ns = recorded.time_ns;
  const std::string loading(name_of(Phase::data));
  if (const auto remainder = times_ns.find(kRemainderName);
      remainder != times_ns.end() && !times_ns.contains(loading)) {
    const auto steps_ns = static_cast<double>(StepTime::of_phases(times_ns).recurring_ns());
    const std::int64_t time_ns = std::min<std::int64_t>(
        std::llround(sampled_share(samples, loading) * steps_ns), remainder->second);
    if (time_ns > 0) {
      remainder->second -= time_ns;
      times_ns[loading] = time_ns;
    }
  }
  return recorded;
}

void fit_to_all_steps(std::span<double* const> observed, std::span<double* const> waits,
                      double wanted) {
  const auto sum_of = [](std::span<double* const> parts) {
    return std::accumulate(parts.begin(), parts.end(), 0.0,
                           [](double sum, const double* part) { return sum + *part; });
  };
  const auto scale = [](std::span<double* const> parts, double factor) {
    std::ranges::for_each(parts, [&](double* part) { *part *= factor; });
  };
  const double working = sum_of(observed);
  const double waiting = sum_of(waits);
  // Observing never triples an operator's time, so any more of a difference has another cause.
  const double kept = std::min(std::max(wanted - waiting, working / 3), working);
  scale(observed, working > 0 ? kept / working : 1);
  for (const auto parts : {observed, waits}) {
    scale(parts, kept + waiting > 0 ? wanted / (kept + waiting) : 1);
  }
}

PhaseTotals phases_of_all_steps(const ProfileData& data) {
  PhaseTotals totals = data.totals.usual_phases();
  const Statistics& all = data.step_log.statistics;
  std::map<std::string, double> times_ns = weighted_times_ns(
      totals, data.totals.early_phases, all.count - data.totals.first_step_phases.steps);
  const auto steps = static_cast<double>(totals.steps);
  const auto in_these_steps = [&](std::int64_t total_ns) {
    return static_cast<double>(total_ns) / static_cast<double>(all.count) * steps;
  };
  // Compiling is timed in all steps too, and most of it is in the first, which these leave out.
  if (const std::int64_t compiling_ns = data.step_log.wall.compiling_in_steps_ns;
      compiling_ns > 0) {
    times_ns[std::string(kCompilationPhase)] = in_these_steps(compiling_ns);
  }
  const auto compiling = times_ns.find(std::string(kCompilationPhase));
  const double whole_ns = std::max(
      in_these_steps(all.total_ns) - (compiling != times_ns.end() ? compiling->second : 0), 0.0);
  std::vector<double*> timed;
  std::vector<double*> observed;
  std::vector<double*> waits;
  double timed_ns = 0;
  for (auto& [name, time_ns] : times_ns) {
    const auto* calls = std::ranges::find(kTimedCalls, name, [](auto& each) { return each.first; });
    const auto drift =
        calls != kTimedCalls.end() ? drift_ns(data.step_log, calls->second) : std::nullopt;
    const bool is_wait = name == name_of(Phase::data) || name == name_of(Phase::communication);
    if (drift) {
      time_ns = std::max(static_cast<double>(totals.time_ns.at(name)) + (*drift * steps), 0.0);
      timed_ns += time_ns;
      timed.push_back(&time_ns);
    } else if (name != kValidationName && name != kCompilationPhase) {
      (is_wait ? waits : observed).push_back(&time_ns);
    }
  }
  const bool has_rest = timed_ns < whole_ns && !(observed.empty() && waits.empty());
  fit_to_all_steps(observed, waits, has_rest ? whole_ns - timed_ns : 0);
  if (!has_rest) {
    fit_to_all_steps({}, timed, whole_ns);
  }
  for (const auto& [name, time_ns] : times_ns) {
    totals.time_ns[name] = std::llround(time_ns);
  }
  return totals;
}

PhaseTotals completed_phases(PhaseTotals recorded, const ProfileData& data) {
  recorded = with_sampled_loading(std::move(recorded), data.samples);
  if (const StepLog& log = data.step_log;
      log.other.checkpoints_between_steps_ns > 0 && log.statistics.count > 0) {
    const double share = std::min(
        static_cast<double>(recorded.steps) / static_cast<double>(log.statistics.count), 1.0);
    recorded.time_ns[std::string(kCheckpointPhase)] +=
        std::llround(share * static_cast<double>(log.other.checkpoints_between_steps_ns));
  }
  return recorded;
}

}  // namespace stepscope::detail
