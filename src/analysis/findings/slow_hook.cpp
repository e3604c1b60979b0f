#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "model/roles.h"

namespace stepscope::detail::rules {

Result slow_hook(const Evidence& run) {
  std::string names;
  double all_us = 0;
  for (const auto& [phase, time_us] : run.phases) {
    // One save shows no pace.
    const bool saves_often = phase == kCheckpointPhase && run.step_log.other.checkpoints.count != 1;
    if ((phase.starts_with(kHookPrefix) || saves_often) && run.is_over(0.05, time_us)) {
      names +=
          (names.empty() ? "The " : "; the ") +
          (phase == kCheckpointPhase ? "checkpoint"
                                     : "hook " + spoken_text(phase.substr(kHookPrefix.size()))) +
          " takes " + run.of_a_step(time_us);
      all_us += time_us;
    }
  }
  if (names.empty()) {
    return std::nullopt;
  }
  const SampleShare in_hooks(run, [](const SampleView& each) {
    return each.context->phase.starts_with(kHookPrefix) || each.context->phase == kCheckpointPhase;
  });
  // A program that saves by itself has no hook to give a trigger.
  if (all_us == run.phase_us(kCheckpointPhase) && run.data->step_log.other.checkpoints.count > 0) {
    const char* change = "Save less often, or copy the weights and write them on another thread.";
    return Finding{.id = "slow-hook",
                   .message = names + ".",
                   .change_in_cpp = change,
                   .change_in_python = change,
                   .estimated_saving_us = all_us,
                   .location = in_hooks.location()};
  }
  return Finding{.id = "slow-hook",
                 .message = names + ".",
                 .change_in_cpp =
                     "Run it less often, by adding it with a trigger such as "
                     "stepscope::every(100), or hand its work to another thread.",
                 .change_in_python =
                     "Run it less often, by adding it with a trigger such as stepscope.every(100), "
                     "or hand its work to another thread.",
                 .estimated_saving_us = all_us,
                 .location = in_hooks.location()};
}

}  // namespace stepscope::detail::rules
