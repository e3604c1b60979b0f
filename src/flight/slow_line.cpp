#include "flight/slow_line.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <vector>

#include "base/text.h"
#include "flight/wording.h"
#include "model/worker_status.h"

namespace stepscope::detail {
namespace {

struct LineTime {
  double last_ns = 0;
  double earlier_ns = 0;
  std::map<std::string, double> callees_ns{};  ///< In the last step.
};

/// The time of the lower middle one of the steps before the last, or 0.
double normal_step_ns(const FlightLog& log) {
  std::vector<std::int64_t> times_ns;
  for (const FlightStep& step : log.steps | std::views::take(log.steps.size() - 1)) {
    times_ns.push_back(step.event.time_ns());
  }
  std::ranges::sort(times_ns);
  return times_ns.empty() ? 0 : static_cast<double>(times_ns[(times_ns.size() - 1) / 2]);
}

}  // namespace

std::optional<SlowLine> find_slow_line(const FlightLog& log) {
  if (log.steps.empty()) {
    return std::nullopt;
  }
  const FlightStep& step = log.steps.back();
  const Interval last{step.event.start_ns, step.event.end_ns};
  std::vector<Interval> passes;
  for (const FlightEvent& event : log.threads.at(step.thread).events) {
    if (event.key->kind == RangeKind::validation) {
      passes.push_back({event.start_ns, event.end_ns});
    }
  }
  std::map<Location, LineTime> lines;
  double earlier_ns = 0;
  double last_ns = 0;
  for (const FlightSample& sample : log.samples) {
    const std::int64_t taken_ns = sample.time.end_ns;
    const auto holds = [&](Interval time) {
      return taken_ns >= time.start_ns && taken_ns <= time.end_ns;
    };
    const StackPlace place = place_of(sample.frames);
    if (!place.line || !holds({log.steps.front().event.start_ns, last.end_ns}) ||
        std::ranges::any_of(passes, holds)) {
      continue;
    }
    LineTime& line = lines[*place.line];
    if (!holds(last)) {
      line.earlier_ns += static_cast<double>(sample.time.length());
      earlier_ns += static_cast<double>(sample.time.length());
    } else if (sample.thread == step.thread) {
      const auto time_ns =
          static_cast<double>(taken_ns - std::max(sample.time.start_ns, last.start_ns));
      line.last_ns += time_ns;
      line.callees_ns[place.callee] += time_ns;
      last_ns += time_ns;
    }
  }
  const double normal_ns = normal_step_ns(log);
  const auto extra_ns = [&](const auto& entry) {
    const LineTime& line = entry.second;
    return line.last_ns - (earlier_ns > 0 ? normal_ns * line.earlier_ns / earlier_ns : 0);
  };
  const auto worst = std::ranges::max_element(lines, {}, extra_ns);
  // In a step that was not slow, a line's sample or two say nothing.
  if (worst == lines.end() || last_ns <= normal_ns ||
      extra_ns(*worst) <= std::max(last_ns - normal_ns, normal_ns) / 3) {
    return std::nullopt;
  }
  const std::string& callee =
      std::ranges::max_element(worst->second.callees_ns, {}, [](const auto& each) {
        return each.second;
      })->first;
  return SlowLine{
      .location = worst->first,
      .sentence = "About " + spoken_time(worst->second.last_ns) + " was spent at " +
                  spoken_place(worst->first) +
                  (callee.empty() ? "" : ", calling " + shortened(printable(callee), 60)) + '.'};
}

}  // namespace stepscope::detail
