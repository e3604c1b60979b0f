#include <algorithm>
#include <span>

#include "analysis/analyses.h"
#include "analysis/significance.h"

namespace stepscope::detail {
namespace {

double median_figure(std::span<const StepMemory> steps, std::int64_t StepMemory::* figure) {
  std::vector<double> values(steps.size());
  std::ranges::transform(steps, values.begin(), [figure](const StepMemory& step) {
    return static_cast<double>(step.*figure);
  });
  return median_of(values);
}

/// By medians, so that one odd step is no growth. The first makes the optimizer's state.
std::optional<double> growth_of(std::span<const StepMemory> steps) {
  if (steps.size() < 3) {
    return std::nullopt;
  }
  steps = steps.subspan(1);
  const auto rise = [&](std::int64_t StepMemory::* figure) {
    const std::size_t half = steps.size() / 2;
    return median_figure(steps.last(half), figure) - median_figure(steps.first(half), figure);
  };
  const double steps_between = rise(&StepMemory::step);
  return steps_between > 0 ? std::optional(rise(&StepMemory::live_bytes) / steps_between)
                           : std::nullopt;
}

}  // namespace

std::vector<MemoryAnalysis> analyze_memory(const ProfileData& data) {
  std::vector<MemoryAnalysis> devices;
  for (const MemoryUse& use : data.memory) {
    devices.emplace_back(use.with_lines()).growth_bytes_per_step = growth_of(use.steps);
  }
  return devices;
}

}  // namespace stepscope::detail
