#include "capture/session/step_plan.h"

namespace stepscope::detail {

std::string StepPlan::why_nothing_recorded() const {
  if (steps_done_ == 0) {
    return "nothing was recorded, because no step has ended";
  }
  std::string why = "nothing was recorded, because only " + std::to_string(steps_done_) +
                    (steps_done_ == 1 ? " step" : " steps") + " ran and the ";
  if (has_budget_) {
    return why + "overhead_budget records its first among steps 2 to 7";
  }
  why += "schedule ";
  if (const auto* schedule = schedule_.target<Schedule>()) {
    const std::uint64_t first =
        static_cast<std::uint64_t>(schedule->skip_first) +
        static_cast<std::uint64_t>(schedule->warmup) +
        static_cast<std::uint64_t>(schedule->skip_first_wait ? 0 : schedule->wait);
    return why + "skips the first " + std::to_string(first) +
           "; run more steps, or lower skip_first, wait or warmup";
  }
  return why + "chose none of them";
}

}  // namespace stepscope::detail
