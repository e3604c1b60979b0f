#include <algorithm>

#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "base/text.h"

namespace stepscope::detail::rules {

Result gc(const Evidence& run) {
  GcTotals gc;
  std::int64_t steps = 0;
  std::int64_t steps_ns = 0;
  for (const auto& samples : run.data->samples) {
    gc += samples->totals.gc_in_steps;
    steps += samples->totals.steps;
    steps_ns += samples->totals.steps_ns;
  }
  steps_ns = std::max(steps_ns - run.one_offs.compiling_ns, gc.time_ns);
  // One long collection in a short run is no pattern, so the others must take 1% without it.
  if (steps == 0 || gc.time_ns <= steps_ns / 50 || gc.time_ns - gc.longest_ns <= steps_ns / 100) {
    return std::nullopt;
  }
  const std::int64_t one_off_ns =
      2 * gc.longest_ns > gc.time_ns && gc.collections > 2 ? gc.longest_ns : 0;
  const double step_us = to_microseconds(gc.time_ns) / static_cast<double>(steps);
  const SampleShare collecting(
      run, [](const SampleView& each) { return each.context->range == kGcRange; });
  const char* change =
      "Remove any gc.collect() from the loop, and make fewer lasting Python objects in a step. "
      "Call "
      "gc.freeze() after set-up, so that collections skip what exists by then, or raise "
      "gc.set_threshold().";
  return Finding{
      .id = "gc",
      .message = "Python's garbage collection takes " + spoken_us(step_us) + " a step (" +
                 spoken_share(to_microseconds(gc.time_ns), to_microseconds(steps_ns)) + "), in " +
                 counted(gc.collections, "collection") + ". The longest takes " +
                 spoken_us(to_microseconds(gc.longest_ns)) + ".",
      .change_in_cpp = change,
      .change_in_python = change,
      .estimated_saving_us = to_microseconds(gc.time_ns - one_off_ns) / static_cast<double>(steps),
      .location = collecting.location(),
      .one_off_cost_us =
          one_off_ns > 0 ? std::optional(to_microseconds(one_off_ns)) : std::nullopt};
}

}  // namespace stepscope::detail::rules
