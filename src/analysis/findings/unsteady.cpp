#include <algorithm>
#include <iterator>
#include <numeric>
#include <span>

#include "analysis/findings/rules.h"

namespace stepscope::detail::rules {
namespace {

constexpr double kSteadyWithin = 1.25;

struct Times {
  double median_us = 0;
  double mean_us = 0;  ///< Without the slowest: one slow step is an incident, and no pattern.
  double max_us = 0;
};

/// What some steps took beyond a given time for each.
struct Excess {
  double steps = 0;
  double time_us = 0;
};

Excess excess_of(std::span<const StepSpan> spans, double usual_us) {
  Excess excess;
  for (const StepSpan& span : spans) {
    excess.steps += static_cast<double>(span.steps);
    excess.time_us += (span.mean - usual_us) * static_cast<double>(span.steps);
  }
  return excess;
}

Times times_of(const std::vector<StepSpan>& steps) {
  std::vector<double> times;
  std::ranges::transform(steps, std::back_inserter(times), &StepSpan::mean);
  std::ranges::sort(times);
  return {.median_us = times[(times.size() - 1) / 2],
          .mean_us =
              std::reduce(times.begin(), times.end() - 1) / static_cast<double>(times.size() - 1),
          .max_us = times.back()};
}

/// For a run so long that its spans are means, which hide the slow steps.
Times times_of(const std::vector<StepSpan>& spans, const Statistics& all) {
  const Excess sum = excess_of(spans, 0);
  const double max_us = std::ranges::max(spans, {}, &StepSpan::max).max;
  return {.median_us = all.percentile_ns(50) / 1000,
          .mean_us = (sum.time_us - max_us) / std::max(sum.steps - 1, 1.0),
          .max_us = max_us};
}

std::span<const StepSpan> longest_stretch(std::span<const StepSpan> spans, double limit_us) {
  std::span<const StepSpan> longest;
  for (std::size_t first = 0, index = 0; index < spans.size(); ++index) {
    first = spans[index].mean > limit_us ? index + 1 : first;
    longest =
        index + 1 - first > longest.size() ? spans.subspan(first, index + 1 - first) : longest;
  }
  return longest;
}

}  // namespace

Result unsteady(const Evidence& run) {
  const StepLog& log = run.step_log;
  std::vector<StepSpan> spans = log.history().spans;
  spans.erase(spans.begin(), spans.begin() + (spans.empty() ? 0 : 1));  // The first warms up.
  const std::size_t compiling = std::erase_if(spans, [&](const StepSpan& span) {
    return run.one_offs.has_compiled_in(span.first_step, span.steps);
  });
  constexpr std::size_t kFewest = 10;
  if (spans.size() < kFewest) {
    return std::nullopt;
  }
  const Times times = spans.front().steps > 1 ? times_of(spans, log.statistics) : times_of(spans);
  const double limit_us = kSteadyWithin * times.median_us;
  if (times.mean_us <= limit_us) {
    return std::nullopt;
  }
  const std::span<const StepSpan> steady = longest_stretch(spans, limit_us);
  const std::string stretch =
      steady.empty()
          ? "No long stretch of it is steady."
          : "It is steady longest from step " + std::to_string(steady.front().first_step) + " to " +
                std::to_string(steady.back().first_step + steady.back().steps - 1) + ".";
  // Slow steps that have stopped, as after a long warm-up, leave nothing to save in later ones.
  const Excess later = excess_of(std::span(spans).subspan(spans.size() / 2), times.median_us);
  const double saving_us = times.mean_us - times.median_us;
  const bool has_settled = 4 * later.time_us / later.steps < saving_us;
  const char* change =
      "Look at a slow step in the timeline. A flight recorder's incidents name the line that took "
      "its time. Usual causes are periodic saving or logging, a loader that runs dry, and other "
      "work on the machine.";
  return Finding{
      .id = "unsteady",
      .message = "Step times vary widely: the median is " + spoken_us(times.median_us) +
                 ", the slowest takes " + spoken_us(times.max_us) +
                 ", and the mean of the others after the first is " + spoken_us(times.mean_us) +
                 ". " + stretch + (compiling > 0 ? " Steps that compiled are left out." : "") +
                 (has_settled ? " The slow steps are in the first half of the run." : ""),
      .change_in_cpp = change,
      .change_in_python = change,
      .estimated_saving_us = has_settled ? std::nullopt : std::optional(saving_us),
      .one_off_cost_us =
          has_settled ? std::optional(excess_of(spans, times.median_us).time_us) : std::nullopt};
}

}  // namespace stepscope::detail::rules
