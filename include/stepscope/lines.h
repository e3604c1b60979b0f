#pragma once

#include <stepscope/export.h>
#include <stepscope/location.h>
#include <stepscope/table_options.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace stepscope {

/// Samples a second for each thread, at most.
inline constexpr double kDefaultSampleRate = 100;

struct LinesOptions {
  /// Also counts what `stepscope run` saw up to the end of the first step, and after the last.
  bool whole_run = false;
};

/// The time of one of the user's lines, on all threads. It includes the libraries and operators
/// that the line called, but not the user's other functions. Times are microseconds.
struct LineRow {
  Location location{};
  double time_us = 0;  ///< Running and waiting.
  double running_us = 0;
  double waiting_us = 0;
  std::int64_t samples = 0;  ///< 0 where the times were measured, and not sampled.
  double operators_us = 0;   ///< The part of `time_us` that was inside operators.
  /// The operator or library function that took over half of its time, if one did.
  std::string callee{};
  std::string phase{};  ///< The same for phases: one that was marked, or that its stacks show.
};

/// The time of one user range, without the ranges inside it.
struct RangeTime {
  std::string name{};
  double running_us = 0;
  double waiting_us = 0;
  std::int64_t samples = 0;
};

/// Python's garbage collections. Each is timed, so these figures are exact.
struct GarbageCollection {
  std::int64_t collections = 0;
  double time_us = 0;
  double longest_us = 0;
};

struct STEPSCOPE_API Lines {
  std::vector<LineRow> rows{};  ///< The largest time first.
  /// Where threads waited for work, and helper threads slept. That time is in no other row.
  std::vector<LineRow> idle_rows{};
  std::vector<RangeTime> ranges{};
  double without_line_us = 0;  ///< On threads that ran none of the user's code, such as OpenMP's.
  double setup_us = 0;         ///< What is left out for lack of `whole_run`.
  std::optional<GarbageCollection> gc{};

  bool sampled = false;       ///< The times are estimates from samples.
  std::int64_t samples = 0;   ///< In the whole run.
  std::int64_t unrooted = 0;  ///< Samples whose stack could not be followed to its thread's start.
  std::vector<std::string> notes{};
  std::vector<std::string> warnings{};

  [[nodiscard]] std::string table(const ListingOptions& options = {}) const;
  [[nodiscard]] std::string to_json(const ListingOptions& options = {}) const;
};

}  // namespace stepscope
