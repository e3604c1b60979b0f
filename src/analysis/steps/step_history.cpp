#include "analysis/steps/step_history.h"

#include <algorithm>
#include <cmath>

#include "accounting/step_time.h"

namespace stepscope::detail {

StepLog step_log_of(const ProfileData& data, const RankAnalysis& rank) {
  StepLog log = data.step_log;
  for (std::size_t index = 0; data.step_log.spans.empty() && index < rank.steps.size(); ++index) {
    const StepAnalysis& step = rank.steps[index];
    const std::int64_t number = step.step.value_or(static_cast<std::int64_t>(index));
    StepTime time{.whole_ns = std::llround(1000 * step.parts_us.total)};
    if (const auto pass = std::ranges::find(step.phases, kValidationName, &NamedTime::name);
        pass != step.phases.end()) {
      time.set_aside(RangeKind::validation, std::llround(1000 * pass->time_us));
      log.passes.add({.step = number, .time_ns = time.validation_ns});
    }
    log.add(number, time.less_validation_ns());
  }
  return log;
}

}  // namespace stepscope::detail
