#pragma once

#include <stepscope/export.h>
#include <stepscope/step_history.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/thinned_list.h"
#include "model/statistics.h"

namespace stepscope::detail {

/// The times of any number of steps, in bounded memory.
struct STEPSCOPE_API StepLog {
  static constexpr std::size_t kMostSpans = 512;
  static constexpr std::size_t kLatestKept = 64;

  struct Span {
    std::int64_t first_step = 0;
    std::int64_t steps = 0;
    std::int64_t total_ns = 0;
    std::int64_t max_ns = 0;
  };

  /// A validation pass, in the step or after it.
  struct Pass {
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
  ThinnedList<Pass, 256> passes{};
  ThinnedList<SystemSample, 256> system{};

  void add(std::int64_t step, std::int64_t time_ns);
  /// Where both have a step, as after resuming or on two ranks, the one that goes further stands.
  void merge(const StepLog& more);
  [[nodiscard]] StepHistory history() const;
};

}  // namespace stepscope::detail
