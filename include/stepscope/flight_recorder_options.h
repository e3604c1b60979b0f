#pragma once

#include <stepscope/console.h>
#include <stepscope/context.h>
#include <stepscope/incident_rules.h>
#include <stepscope/lines.h>
#include <stepscope/profiler_activity.h>
#include <stepscope/rank_store.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>

namespace stepscope {

struct FlightRecorderOptions {
  std::filesystem::path output_dir = "profile";  ///< Made if missing.
  /// Saved with an incident's own step, as far as the ring has them. They are its normal steps.
  std::int64_t steps_before = 10;
  std::size_t ring_bytes = std::size_t{16} << 20U;  ///< An operator takes 24.
  bool record_shapes = true;
  // These three and `console` are the hook's; a bare `FlightRecorder` saves unasked only for a
  // stall.
  /// A step is slow if it takes this many times the recent median, and `min_extra_time` more.
  double slow_factor = kDefaultSlowFactor;
  Duration min_extra_time = kDefaultMinExtraTime;
  /// Between two incidents of one kind. A step twice as slow as the last one saved does not wait.
  Duration min_interval{60};
  std::int64_t max_incidents = 100;  ///< This run's oldest files are deleted to stay within it.
  bool gzip = false;
  std::optional<int> rank{};  ///< Unset: as in `ProfilingOptions`.
  /// Starts each file's name. Empty: "<host>_<pid>".
  std::string worker_name{};
  /// SIGUSR1, SIGUSR2 or a real-time signal, on which the step is saved when it ends.
  std::optional<int> save_on_signal{};
  Console console{};
  /// With `cuda`, the ring has kernels, copies and their launches too, from our CUPTI collector.
  std::set<ProfilerActivity> activities{ProfilerActivity::cpu};
  /// "auto": operators and user ranges are recorded in the first 100 steps, in steps that a
  /// profiler records, and once a step is overdue. "always": in every step, which costs far more.
  std::string operators = "auto";
  /// The most samples a second of the loop's thread, which it takes while a step is overdue. At
  /// other times it takes 4. 0 takes none.
  double sample_rate = kDefaultSampleRate;
  std::optional<int> world_size{};  ///< Unset: as for `rank`.
  /// Where stalled ranks that share no folder meet. Unset: that of a profiler beside it, if any.
  RankStore store{};
};

}  // namespace stepscope
