#include "analysis/diff/function_changes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "model/profile_data.h"

namespace stepscope::detail {
namespace {

struct FunctionTimes {
  std::map<std::pair<std::string, std::string>, double> step_us;  ///< By file and function.
  double sample_us = 0;  ///< What one sample adds to a step.

  explicit FunctionTimes(const SampleSets& sets) {
    double steps = 0;
    for (const auto& samples : sets) {
      steps += static_cast<double>(samples->totals.steps);
    }
    SampledTime all;
    for (const SampleView& sample : view_samples(sets)) {
      if (steps > 0 && sample.facts.line != nullptr && sample.context->when == When::step &&
          !sample.context->is_idle && sample.context->phase != kValidationName) {
        const Location& place = sample.facts.line->location;
        // Without debug information the file is the program, which may have been renamed.
        const std::string file = place.line > 0 ? place.file.substr(place.file.rfind('/') + 1) : "";
        step_us[{file, place.function}] += to_microseconds(sample.time.total_ns()) / steps;
        all += sample.time;
      }
    }
    if (all.samples > 0) {
      sample_us = to_microseconds(all.total_ns()) / static_cast<double>(all.samples) / steps;
    }
  }
};

}  // namespace

std::vector<DiffFunction> compare_functions(const Profile& base, const Profile& other,
                                            double least_us) {
  FunctionTimes before(base.data().samples);
  FunctionTimes after(other.data().samples);
  if (before.step_us.empty() || after.step_us.empty()) {
    return {};
  }
  for (const auto& name : std::views::keys(after.step_us)) {
    before.step_us.try_emplace(name);
  }
  std::vector<DiffFunction> changes;
  for (const auto& [name, before_us] : before.step_us) {
    const double after_us = after.step_us[name];
    // Counts of samples vary by their square root. A tenth is within any machine's own noise.
    const double error_us =
        std::sqrt(std::max(before_us, after_us) * (before.sample_us + after.sample_us));
    const double noise_us = std::max({3 * error_us, least_us, 0.1 * before_us});
    if (after_us != before_us) {
      changes.push_back({.file = name.first,
                         .function = name.second,
                         .time_change = after_us - before_us,
                         .significant = std::abs(after_us - before_us) > noise_us});
    }
  }
  std::ranges::stable_sort(changes, std::greater{},
                           [](const DiffFunction& each) { return std::abs(each.time_change); });
  return changes;
}

}  // namespace stepscope::detail
