#include "analysis/steps/step_means.h"

#include <map>
#include <string>
#include <string_view>

#include "model/step_totals.h"

namespace stepscope::detail {

StepAnalysis mean_of_steps(std::span<const StepAnalysis> steps, std::span<const double> weights) {
  double count = 0;
  StepAnalysis mean{.step = steps.front().step, .start_us = steps.front().start_us};
  std::map<std::string_view, double> phases;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const StepAnalysis& step = steps[index];
    const double weight = weights.empty() ? 1 : weights[index];
    count += weight;
    for (const auto& [name, part] : kStepParts) {
      mean.parts_us.*part += weight * step.parts_us.*part;
    }
    for (const NamedTime& phase : step.phases) {
      phases[phase.name] += weight * phase.time_us;
    }
  }
  for (const auto& [name, part] : kStepParts) {
    mean.parts_us.*part /= count;
  }
  for (const auto& [name, time_us] : phases) {
    mean.phases.push_back({.name = std::string(name), .time_us = time_us / count});
  }
  return mean;
}

double total_us(std::span<const NamedTime> times) {
  double sum_us = 0;
  for (const NamedTime& time : times) {
    sum_us += time.time_us;
  }
  return sum_us;
}

}  // namespace stepscope::detail
