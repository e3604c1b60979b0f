#include "analysis/findings/places.h"
#include "analysis/findings/rules.h"
#include "base/text.h"

namespace stepscope::detail::rules {
namespace {

/// In most steps, and by enough to double the peak within ten thousand.
bool climbs(const MemoryAnalysis& memory) {
  constexpr std::size_t kFewestSteps = 5;
  const double growth = memory.growth_bytes_per_step.value_or(0);
  std::size_t rises = 0;
  for (std::size_t index = 1; index < memory.steps.size(); ++index) {
    rises += memory.steps[index].live_bytes > memory.steps[index - 1].live_bytes ? 1U : 0U;
  }
  return memory.steps.size() >= kFewestSteps && 3 * rises >= 2 * (memory.steps.size() - 1) &&
         growth >= 1024 && 10'000 * growth > static_cast<double>(memory.peak_bytes);
}

/// A model's weights and its optimizer's state are large, but are not what grows.
bool may_leak(const HeldMemory& held) {
  return held.kind != MemoryKind::parameters && held.kind != MemoryKind::optimizer_state;
}

}  // namespace

Result memory_growth(const Evidence& run) {
  const MemoryAnalysis* worst = nullptr;
  for (const MemoryAnalysis& memory : run.rank->memory) {
    if (climbs(memory) &&
        (worst == nullptr || memory.growth_bytes_per_step > worst->growth_bytes_per_step)) {
      worst = &memory;
    }
  }
  if (worst == nullptr) {
    return std::nullopt;
  }
  const double growth = worst->growth_bytes_per_step.value_or(0);
  std::string message =
      (worst->device ? "The memory of device " + std::to_string(*worst->device) : "Host memory") +
      " that is alive grows by " + format_bytes(static_cast<std::int64_t>(growth)) +
      " a step, to " + format_bytes(worst->steps.back().live_bytes) + " after step " +
      std::to_string(worst->steps.back().step) + ".";
  const auto holder = std::ranges::find_if(worst->alive_at_peak, may_leak);
  const bool has_holder = holder != worst->alive_at_peak.end();
  if (has_holder) {
    message += " At the peak, the most had been made by " + spoken_text(holder->op) + ".";
  }
  return Finding{.id = "memory-growth",
                 .message = message,
                 .change_in_cpp =
                     "Look for tensors that are kept from step to step. Keep loss.item<double>() "
                     "or loss.detach(), and not a tensor with its graph.",
                 .change_in_python =
                     "Look for tensors that are kept from step to step. Keep loss.item() or "
                     "loss.detach(), and not a tensor with its graph.",
                 .estimated_saving_bytes = growth,
                 .location = has_holder ? line_of_operator(run, holder->op) : std::nullopt};
}

}  // namespace stepscope::detail::rules
