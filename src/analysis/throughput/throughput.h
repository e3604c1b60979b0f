#pragma once

#include <stepscope/export.h>
#include <stepscope/throughput.h>

#include <cstdint>
#include <optional>

#include "analysis/throughput/gpu_peaks.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// Sums over some steps, recorded or not.
struct StepSums {
  std::int64_t steps = 0;
  std::int64_t time_ns = 0;  ///< Without validation, compiling and checkpoints.
  std::optional<std::int64_t> data_wait_ns{};
  CountTotals counts{};

  /// Of the steps that came after those of `earlier`.
  [[nodiscard]] STEPSCOPE_API StepSums since(const StepSums& earlier) const;
};

STEPSCOPE_API StepSums sums_of(const StepLog& log, const WallSplit& wall);

/// What a mean recorded step computes, and what the machine could.
struct StepWork {
  double flops = 0;
  double uncounted_share = 0;
  std::optional<NamedPeak> peak{};
};

/// None if no FLOPs were counted in a step.
STEPSCOPE_API std::optional<StepWork> work_of_step(const ProfileData& data,
                                                   const StepTotals& totals);

/// None if the steps took no time.
std::optional<Throughput> throughput_of(const StepSums& sums, const std::optional<StepWork>& work);

}  // namespace stepscope::detail
