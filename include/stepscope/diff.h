#pragma once

#include <stepscope/export.h>
#include <stepscope/profile.h>
#include <stepscope/table_options.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace stepscope {

struct DiffOptions {
  /// Steps to leave out at the start of each run. Unset: as many as stand out in any of them.
  std::optional<std::int64_t> warmup_steps{};
  /// One for all runs, or one for each, the base first.
  std::vector<double> prices_per_hour{};
  /// One for each run, the base first.
  std::vector<std::string> names{};
};

struct DiffRun {
  std::string name{};
  std::int64_t steps = 0;  ///< After warm-up.
  std::int64_t warmup_steps = 0;
  double mean_step_us = 0;
  double deviation_us = 0;
  std::optional<double> cost_per_million_steps{};
  double median_step_us = 0;
  RunStatus status{};
};

/// Per step, the other run's figure less the base's. Times are microseconds.
struct DiffRow {
  std::string key{};
  bool on_device = false;
  double count_change = 0;
  double self_cpu_time_change = 0;
  double self_device_time_change = 0;
  /// Its count changed, or its time by more than noise and by 1% of a step.
  bool significant = false;
};

/// Per step, the other run's time in one of the user's functions less the base's, on all threads.
/// Its lines are added up, so code that only moved is no change.
struct DiffFunction {
  std::string file{};  ///< Without its folder, which may differ between the runs.
  std::string function{};
  double time_change = 0;    ///< Microseconds, estimated from samples.
  bool significant = false;  ///< By more than sampling explains, and by 1% of a step.
};

struct Comparison {
  std::string name{};
  double step_change = 0;  ///< A fraction: 0.05 is 5% slower.
  /// The 95% confidence interval excludes zero.
  bool significant = false;
  // That interval. None with too few steps.
  std::optional<double> step_change_low{};
  std::optional<double> step_change_high{};
  std::vector<DiffRow> rows{};            ///< Those that changed at all, the largest change first.
  std::vector<DiffFunction> functions{};  ///< The same. Empty unless both runs have samples.
};

struct STEPSCOPE_API Diff {
  std::vector<DiffRun> runs{};              ///< The base first.
  std::vector<Comparison> comparisons{};    ///< One for each of the others.
  std::vector<std::string> ranking{};       ///< Names, fastest first.
  std::vector<std::string> cost_ranking{};  ///< Names, cheapest first, if prices were given.
  std::vector<std::string> warnings{};
  /// Why no gate can judge these runs, such as too few steps or a run that did not finish.
  std::vector<std::string> unfit{};

  /// The gate for CI: some run is significantly slower, and by more than `fraction`. It throws
  /// `std::invalid_argument` if the runs are `unfit`, or if one seems that much slower and is too
  /// noisy to be sure.
  [[nodiscard]] bool slower_by_more_than(double fraction) const;

  /// These two list only the significant rows.
  [[nodiscard]] std::string to_text(const ListingOptions& options = {}) const;
  [[nodiscard]] std::string to_markdown(const ListingOptions& options = {}) const;
  [[nodiscard]] std::string to_json(const ListingOptions& options = {}) const;
  /// One page that needs nothing else.
  [[nodiscard]] std::string to_html(const ListingOptions& options = {}) const;
};

STEPSCOPE_API Diff diff(const Profile& base, const std::vector<Profile>& others,
                        const DiffOptions& options = {});

}  // namespace stepscope
