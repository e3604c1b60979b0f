#include <algorithm>
#include <iterator>
#include <numeric>
#include <span>

#include "analysis/findings/rules.h"
#include "analysis/steps/step_history.h"

namespace stepscope::detail::rules {
namespace {

constexpr double kSteadyWithin = 1.25;

struct Times {
  double median_us = 0;
  double mean_us = 0;  ///< Without the slowest: one slow step is an incident, and no pattern.
  double max_us = 0;
};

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
Times times_of(const Statistics& steps) {
  return {.median_us = steps.percentile_ns(50) / 1000,
          .mean_us = to_microseconds(steps.total_ns - steps.max_ns) /
                     static_cast<double>(std::max<std::int64_t>(steps.count - 1, 1)),
          .max_us = to_microseconds(steps.max_ns)};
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
  const StepLog log = step_log_of(*run.data, *run.rank);
  std::vector<StepSpan> spans = log.history().spans;
  spans.erase(spans.begin(), spans.begin() + (spans.empty() ? 0 : 1));  // The first warms up.
  constexpr std::size_t kFewest = 10;
  if (spans.size() < kFewest) {
    return std::nullopt;
  }
  const Times times = spans.front().steps > 1 ? times_of(log.statistics) : times_of(spans);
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
  const char* change =
      "Look at a slow step in the timeline. A flight recorder's incidents name the line that took "
      "its time. Usual causes are periodic saving or logging, a loader that runs dry, and other "
      "work "
      "on the machine.";
  return Finding{.id = "unsteady",
                 .message = "Step times vary widely: the median is " + spoken_us(times.median_us) +
                            ", the slowest takes " + spoken_us(times.max_us) +
                            ", and the mean of the others after the first is " +
                            spoken_us(times.mean_us) + ". " + stretch,
                 .change_in_cpp = change,
                 .change_in_python = change,
                 .estimated_saving_us = times.mean_us - times.median_us};
}

}  // namespace stepscope::detail::rules
