#include <algorithm>

#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "base/names.h"
#include "base/text.h"
#include "model/range_names.h"

namespace stepscope::detail::rules {
namespace {

/// About what it takes to dispatch an operator or launch a kernel.
constexpr std::int64_t kTinyNs = 10'000;

struct Tally {
  double calls = 0;
  double overhead_us = 0;
  double work_us = 0;
};

bool moves_data(std::string_view op) {
  return op == "aten::to" || op == "aten::_to_copy" || op == "aten::copy_" || reads_from_device(op);
}

Tally on_host(const Evidence& run) {
  Tally tally;
  for (const StatisticsEntry* entry : run.entries) {
    const Statistics& calls = entry->statistics;
    if (entry->key->kind != RangeKind::op || entry->key->phase == kDataPhase ||
        run.ran_only_once(*entry)) {
      continue;
    }
    // A fused kernel is already many operators in one call.
    const bool is_tiny = calls.self_ns / std::max<std::int64_t>(calls.count, 1) < kTinyNs &&
                         !names_fused_kernel(entry->key->name);
    tally.calls += is_tiny ? static_cast<double>(calls.count) / run.counted_steps : 0;
    (is_tiny ? tally.overhead_us : tally.work_us) += run.per_step_us(calls.self_ns);
  }
  // More than a step can hold means that the first step made most of the calls.
  if (tally.overhead_us > run.step_us && run.warm_up_us > 0) {
    const double usual_us = std::clamp(tally.overhead_us - run.warm_up_us, 0.0, run.step_us);
    tally.calls *= usual_us / tally.overhead_us;
    tally.overhead_us = usual_us;
  }
  return tally;
}

/// The most that the host can have spent on launching in a step. A call that blocks, or an operator
/// that computes on the host, is slow for another reason.
double launching_us(const Evidence& run) {
  double time_ns = 0;
  for (const StatisticsEntry* entry : run.entries) {
    const Key& key = *entry->key;
    const Statistics& calls = entry->statistics;
    const auto count = static_cast<double>(calls.count);
    if (is_launch_call(key)) {
      // The slowest call may have loaded its kernel, so it counts as a usual one.
      time_ns += calls.count > 1
                     ? static_cast<double>(calls.total_ns - calls.max_ns) * count / (count - 1)
                     : static_cast<double>(calls.total_ns);
    } else if (key.kind == RangeKind::op && key.phase != kDataPhase && !moves_data(key.name)) {
      time_ns += std::min(static_cast<double>(calls.self_ns), count * kDispatchNs);
    }
  }
  return time_ns / 1000 / run.counted_steps;
}

/// Only the host's time that leaves the device idle counts.
Tally on_device(const Evidence& run) {
  double tiny = 0;
  double all = 0;
  for (const StatisticsEntry* entry : run.entries) {
    if (const Statistics& calls = entry->statistics; entry->key->kind == RangeKind::kernel) {
      all += static_cast<double>(calls.count);
      tiny += calls.total_ns / std::max<std::int64_t>(calls.count, 1) < kTinyNs
                  ? static_cast<double>(calls.count)
                  : 0;
    }
  }
  const double idle_us = run.device == nullptr
                             ? run.step_us - run.kernel_us - run.phase_us(kDataPhase)
                             : run.parts.runtime + run.parts.cpu_exec;
  return {.calls = tiny / run.counted_steps,
          .overhead_us = std::min(idle_us, launching_us(run)) * tiny / all,
          .work_us = run.kernel_us};
}

}  // namespace

Result tiny_ops(const Evidence& run) {
  const Tally tally = run.kernel_us > 0 ? on_device(run) : on_host(run);
  if (tally.overhead_us <= tally.work_us || !run.is_over(0.25, tally.overhead_us)) {
    return std::nullopt;
  }
  return Finding{
      .id = "tiny-ops",
      .message = format_fixed(tally.calls, 0) + (run.kernel_us > 0 ? " kernels" : " operators") +
                 " a step run for under 10 us each. " +
                 (run.kernel_us > 0 ? "Launching" : "Calling") + " them takes " +
                 run.of_a_step(tally.overhead_us) + ", against " + spoken_us(tally.work_us) +
                 (run.kernel_us > 0 ? " in all kernels." : " in all other operators."),
      .change_in_cpp =
          "Do more in each call: a larger batch, one operator over a whole tensor in the place of "
          "a loop, and at::_foreach_* over lists.",
      .change_in_python =
          "Do more in each call: a larger batch, one operator over a whole tensor in the place of "
          "a loop, an optimizer with fused=True, or torch.compile.",
      .estimated_saving_us = tally.overhead_us,
      .location = line_of_operators(run, [](std::string_view /*name*/) { return true; })};
}

}  // namespace stepscope::detail::rules
