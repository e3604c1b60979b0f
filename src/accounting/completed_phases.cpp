#include "accounting/completed_phases.h"

#include <algorithm>
#include <cmath>
#include <utility>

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
