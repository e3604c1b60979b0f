#include <stepscope/timings.h>

#include <cmath>
#include <utility>
#include <vector>

#include "base/text.h"
#include "tables/grid.h"

namespace stepscope {
namespace {

constexpr std::size_t kMostNames = 1000;
constexpr std::size_t kWidestName = 40;

void add_each(Timings::ByName& parts, std::int64_t step, const NamedDurations& times) {
  std::optional<Duration> others;
  for (const auto& [name, time] : times) {
    if (parts.size() < kMostNames || parts.contains(name)) {
      parts[name].add(step, time);
    } else {
      others = others.value_or(Duration{}) + time;
    }
  }
  if (others) {
    parts["(others)"].add(step, *others);
  }
}

std::string time_text(Duration time) {
  return detail::format_time(time.count() * 1e6);
}

}  // namespace

void TimeStatistics::add(std::int64_t step, Duration time) {
  if (count == 0 || time < min) {
    min = time;
    min_step = step;
  }
  if (count == 0 || time > max) {
    max = time;
    max_step = step;
  }
  // Welford's update: a plain sum of squares loses a steady run's small deviation.
  const Duration earlier_mean = count > 0 ? mean() : time;
  ++count;
  total += time;
  squared_deviations += (time - earlier_mean).count() * (time - mean()).count();
}

Duration TimeStatistics::mean() const {
  return count > 0 ? total / count : Duration{};
}

Duration TimeStatistics::deviation() const {
  return Duration(count > 1 && squared_deviations > 0
                      ? std::sqrt(squared_deviations / static_cast<double>(count - 1))
                      : 0);
}

void Timings::add(std::int64_t step_number, const StepTimes& times,
                  std::optional<double> step_samples) {
  Duration work = times.other;
  for (const auto& phase : times.phases) {
    work += phase.second;
  }
  step.add(step_number, times.wall);
  data.add(step_number, times.data);
  processing.add(step_number, work);
  if (times.validation > Duration{}) {
    validation.add(step_number, times.validation);
  }
  add_each(phases, step_number, times.phases);
  add_each(hooks, step_number, times.hooks);
  if (step_samples && std::isfinite(*step_samples)) {
    samples += *step_samples;
    time_with_samples += times.wall - times.validation;
  }
}

std::optional<double> Timings::samples_per_second() const {
  return time_with_samples > Duration{} ? std::optional(samples / time_with_samples.count())
                                        : std::nullopt;
}

std::string Timings::table() const {
  if (step.count == 0) {
    return "No step was timed.\n";
  }
  using Row = std::pair<std::string, TimeStatistics>;
  std::vector<Row> rows{{"step", step}, {"  data", data}, {"  processing", processing}};
  for (const auto& [name, part] : phases) {
    rows.emplace_back("    " + printable(name), part);
  }
  if (validation.count > 0) {
    rows.emplace_back("  validation", validation);
  }
  for (const auto& [name, part] : hooks) {
    rows.emplace_back("  hook " + printable(name), part);
  }

  detail::Grid grid;
  grid.add("Part", rows, [](const Row& row) { return shortened(row.first, kWidestName); },
           {.is_text = true});
  const auto add = [&](const char* title, const auto& cell_of) {
    grid.add(title, rows, [&](const Row& row) { return cell_of(row.second); });
  };
  using Part = const TimeStatistics&;
  add("Steps", [](Part part) { return std::to_string(part.count); });
  add("Total", [](Part part) { return time_text(part.total); });
  add("Share",
      [&](Part part) { return detail::format_percent(part.total.count(), step.total.count()); });
  add("Mean", [](Part part) { return time_text(part.mean()); });
  add("Deviation", [](Part part) { return time_text(part.deviation()); });
  add("Min", [](Part part) { return time_text(part.min); });
  add("In step", [](Part part) { return std::to_string(part.min_step); });
  add("Max", [](Part part) { return time_text(part.max); });
  add("In step", [](Part part) { return std::to_string(part.max_step); });
  if (const std::optional<double> rate = samples_per_second()) {
    grid.footer.push_back("Samples per second: " + detail::format_fixed(*rate, *rate < 10 ? 3 : 1));
  }
  return detail::text_of(std::move(grid));
}

}  // namespace stepscope
