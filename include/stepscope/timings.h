#pragma once

#include <stepscope/context.h>
#include <stepscope/export.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace stepscope {

/// One part of a step, over the steps that had it.
struct STEPSCOPE_API TimeStatistics {
  std::int64_t count = 0;
  Duration total{};
  Duration min{};
  Duration max{};
  std::int64_t min_step = 0;
  std::int64_t max_step = 0;
  double squared_deviations = 0;  ///< From the mean, summed.

  void add(std::int64_t step, Duration time);
  [[nodiscard]] Duration mean() const;
  /// The sample standard deviation.
  [[nodiscard]] Duration deviation() const;
};

/// The totals of `data`, `processing`, `validation` and `hooks` add up to that of `step`.
struct STEPSCOPE_API Timings {
  using ByName = std::map<std::string, TimeStatistics, std::less<>>;

  TimeStatistics step{};
  TimeStatistics data{};
  TimeStatistics processing{};
  TimeStatistics validation{};  ///< Passes inside steps.
  ByName phases{};              ///< Parts of `processing`. Names past 1,000 share "(others)".
  ByName hooks{};
  double samples = 0;
  Duration time_with_samples{};

  void add(std::int64_t step_number, const StepTimes& times, std::optional<double> step_samples);
  /// Over the steps whose samples are known, less their validation passes.
  [[nodiscard]] std::optional<double> samples_per_second() const;
  [[nodiscard]] std::string table() const;
};

}  // namespace stepscope
