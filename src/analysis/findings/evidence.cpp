#include "analysis/findings/evidence.h"

#include <algorithm>
#include <ranges>

#include "analysis/step_means.h"
#include "analysis/step_weights.h"
#include "profile/roles.h"
#include "profile/text.h"

namespace stepscope::detail {
namespace {

std::vector<const StepAnalysis*> usual_steps(const Timeline& timeline, const RankAnalysis& rank) {
  std::vector<const StepAnalysis*> steps;
  steps.reserve(rank.steps.size());
  for (const StepAnalysis& step : rank.steps) {
    steps.push_back(&step);
  }
  if (steps.size() > 1 && ends_in_stub(*timeline.data, timeline.tree, timeline.steps)) {
    steps.pop_back();
  }
  if (steps.size() > 1 && steps.front()->step == 0) {
    steps.erase(steps.begin());
  }
  return steps;
}

/// The summary's means, without a step that would distort them.
std::map<std::string, double, std::less<>> phases_less(const PhaseTotals& totals,
                                                       const StepAnalysis* first) {
  std::map<std::string, double, std::less<>> means;
  const auto count = static_cast<double>(totals.steps - (first != nullptr ? 1 : 0));
  for (const auto& [name, time_ns] : totals.time_ns) {
    means[name] = to_microseconds(time_ns) / count;
  }
  if (first != nullptr) {
    for (const NamedTime& phase : first->phases) {
      means[phase.name] = std::max(means[phase.name] - (phase.time_us / count), 0.0);
    }
  }
  return means;
}

}  // namespace

Evidence::Evidence(const Timeline& events, const RankAnalysis& analysed)
    : timeline(&events),
      data(events.data),
      rank(&analysed),
      steps(usual_steps(events, analysed)),
      counted_steps(static_cast<double>(
          std::max<std::int64_t>({data->recorded_steps, rank->step_count, 1}))) {
  StepAnalysis mean{.phases = rank->mean_phases};
  if (!steps.empty()) {
    const auto skipped = static_cast<std::size_t>(steps.front() - rank->steps.data());
    mean = mean_of_steps({steps.front(), steps.size()},
                         std::span(events.step_weights).subspan(skipped));
  }
  parts = mean.parts_us;
  for (const NamedTime& phase : mean.phases) {
    phases[phase.name] = phase.time_us;
  }
  if (!steps.empty() && summary_knows_more(*data, events.steps)) {
    const bool skips_first = steps.front() != rank->steps.data();
    phases = phases_less(data->phases, skips_first ? &rank->steps.front() : nullptr);
  }
  step_us = steps.empty() ? total_us(mean.phases) : parts.total;
  if (!steps.empty()) {
    const auto host_of = [&](const StepAnalysis* step) {
      return events.steps[static_cast<std::size_t>(step - rank->steps.data())].host;
    };
    stretch = {.start_ns = host_of(steps.front()).start_ns, .end_ns = host_of(steps.back()).end_ns};
  }
  if (!steps.empty() && steps.front() != rank->steps.data()) {
    const double first_us =
        to_microseconds(events.steps.front().host.length() - events.steps.front().aside_ns);
    warm_up_us = std::max(first_us - step_us, 0.0) / counted_steps;
  }
  step_us = std::max(step_us - phase_us(kValidationName) - phase_us(kCompilationPhase), 0.0);

  for (const StatisticsEntry& entry : data->entries) {
    if (!entry.key->in_validation && !entry.thread->name.starts_with(kLoaderThreadPrefix)) {
      entries.push_back(&entry);
      kernel_us +=
          entry.key->kind == RangeKind::kernel ? per_step_us(entry.statistics.total_ns) : 0;
    }
  }
}

double Evidence::phase_us(std::string_view name) const {
  const auto phase = phases.find(name);
  return phase != phases.end() ? phase->second : 0;
}

std::string Evidence::of_a_step(double time_us) const {
  return spoken_us(time_us) + " a step (" + spoken_share(time_us, step_us) + ")";
}

std::string spoken_us(double time_us) {
  return format_duration(std::chrono::duration<double, std::micro>(time_us));
}

std::string spoken_share(double part, double whole) {
  return format_fixed(whole > 0 ? 100 * part / whole : 0, 0) + "%";
}

std::string spoken_text(std::string_view name) {
  constexpr std::size_t kWidest = 80;
  return shortened(printable(name), kWidest);
}

}  // namespace stepscope::detail
