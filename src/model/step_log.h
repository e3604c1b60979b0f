#pragma once

#include <stepscope/export.h>
#include <stepscope/step_history.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/thinned_list.h"
#include "model/loss_curve.h"
#include "model/statistics.h"

namespace stepscope::detail {

/// Something that happens now and then.
struct Tally {
  std::int64_t count = 0;
  std::int64_t time_ns = 0;

  Tally& operator+=(const Tally& more) {
    count += more.count;
    time_ns += more.time_ns;
    return *this;
  }
};

/// The parts of a run that are not training, whether or not their operators were recorded.
struct STEPSCOPE_API OtherTimes {
  std::int64_t setup_ns = 0;
  // Only `stepscope run` knows these two. They leave out validation and checkpoints.
  std::int64_t between_steps_ns = 0;
  std::int64_t teardown_ns = 0;
  Tally validation{};
  Tally checkpoints{};
  std::int64_t checkpoints_between_steps_ns = 0;  ///< Part of `checkpoints`.

  void add(const OtherTimes& more);
};

/// A run's wall time, and its parts. No instant is in two parts, and some are in none.
struct WallSplit {
  std::int64_t total_ns = 0;  ///< 0 for a trace, or a summary that has no split.
  std::int64_t training_ns = 0;
  std::int64_t setup_ns = 0;
  std::int64_t compiling_ns = 0;
  std::int64_t validation_ns = 0;
  std::int64_t checkpoints_ns = 0;
  std::int64_t stalls_ns = 0;
  std::int64_t compiling_in_steps_ns = 0;  ///< Part of `compiling_ns`, and of the steps' times.
};

inline constexpr auto kWallParts =
    std::to_array<std::pair<std::string_view, std::int64_t WallSplit::*>>({
        {"training", &WallSplit::training_ns},
        {"setup", &WallSplit::setup_ns},
        {"compiling", &WallSplit::compiling_ns},
        {"validation", &WallSplit::validation_ns},
        {"checkpoints", &WallSplit::checkpoints_ns},
        {"stalls", &WallSplit::stalls_ns},
    });

/// Sums over steps of the calls that `stepscope run` times even when it records no operators.
struct TimedCalls {
  std::int64_t steps = 0;
  std::int64_t data_ns = 0;
  std::int64_t backward_ns = 0;
  std::int64_t optimizer_ns = 0;

  STEPSCOPE_API TimedCalls& operator+=(const TimedCalls& more);
};

/// By the names of their phases.
inline constexpr auto kTimedCalls =
    std::to_array<std::pair<std::string_view, std::int64_t TimedCalls::*>>({
        {"data", &TimedCalls::data_ns},
        {"backward", &TimedCalls::backward_ns},
        {"optimizer", &TimedCalls::optimizer_ns},
    });

/// The sums of `loop.count`, by name.
class STEPSCOPE_API CountTotals {
 public:
  static constexpr std::size_t kMostNames = 64;

  /// False, and nothing is added, for a new name past the limit.
  bool add(std::string_view name, double amount);
  [[nodiscard]] const std::map<std::string, double, std::less<>>& sums() const { return sums_; }

 private:
  std::map<std::string, double, std::less<>> sums_;
};

/// The times of any number of steps, in bounded memory.
struct STEPSCOPE_API StepLog {
  static constexpr std::size_t kMostSpans = 512;
  static constexpr std::size_t kLatestKept = 64;
  static constexpr std::size_t kSlowestKept = 10;

  struct Span {
    std::int64_t first_step = 0;
    std::int64_t steps = 0;
    std::int64_t total_ns = 0;
    std::int64_t max_ns = 0;
  };

  /// The time of a step, or of a validation pass in it or after it.
  struct Timed {
    std::int64_t step = 0;
    std::int64_t time_ns = 0;
  };

  struct SystemSample {
    std::int64_t step = 0;
    std::map<std::string, double> figures{};
  };

  Statistics statistics{};
  std::int64_t slowest_step = 0;
  std::vector<Span> spans{};
  std::int64_t steps_per_span = 1;
  std::vector<std::int64_t> latest_ns{};
  ThinnedList<Timed, 256> passes{};
  ThinnedList<SystemSample, 256> system{};
  std::vector<Timed> slowest{};  ///< The slowest step first.
  OtherTimes other{};
  WallSplit wall{};
  CountTotals counts{};
  std::optional<std::int64_t> data_wait_ns{};  ///< None unless the fetches of all steps are timed.
  LossCurve loss{};
  TimedCalls calls{};
  TimedCalls recorded_calls{};  ///< Part of `calls`.

  void add(std::int64_t step, std::int64_t time_ns);
  /// Where both have a step, as after resuming or on two ranks, the one that goes further stands.
  void merge(const StepLog& more);
  [[nodiscard]] StepHistory history() const;
};

}  // namespace stepscope::detail
