#include <algorithm>

#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "base/text.h"

namespace stepscope::detail::rules {

Result host_sync(const Evidence& run) {
  if (run.device == nullptr) {
    return std::nullopt;
  }
  const AmountsByName& calls = run.device->blocking_calls;
  const std::int64_t steps = run.device->steps;
  const double idle_us = run.per_device_step_us(run.device->idle_after_blocking_ns);
  const auto most = std::ranges::max_element(calls, {}, &AmountsByName::value_type::second);
  if (most == calls.end() || most->second < steps || !run.is_over(0.02, idle_us)) {
    return std::nullopt;
  }
  return Finding{
      .id = "host-sync",
      .message = spoken_text(most->first) + " makes the host wait for the device " +
                 counted(most->second / steps, "time") +
                 " a step. After such waits the device has nothing queued, and idles for " +
                 run.of_a_step(idle_us) + ".",
      .change_in_cpp =
          "Add losses up on the device, and call item() once in many steps. Copy from pinned "
          "memory, with non_blocking set.",
      .change_in_python =
          "Add losses up on the device, and call item() once in many steps. Copy with "
          "pin_memory=True and to(device, non_blocking=True).",
      .estimated_saving_us = idle_us,
      .location = line_of_operator(run, most->first)};
}

}  // namespace stepscope::detail::rules
