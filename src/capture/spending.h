#pragma once

#include <stepscope/profiling_options.h>

#include <cstdint>
#include <optional>

#include "capture/recorder/overhead_budget.h"
#include "capture/recording.h"
#include "files/run_output.h"

namespace stepscope::detail {

/// Gathers what a capture costs and, under an `overhead_budget`, decides what it can afford.
class Spending {
 public:
  Spending(const ProfilingOptions& options, const Recording& recording);

  [[nodiscard]] bool has_budget() const { return budget_.has_value(); }

  // The loop's time that the recording does not count itself.
  void add_start(std::int64_t time_ns) { start_ns_ += time_ns; }
  void add_idle(std::int64_t time_ns) { idle_ns_ += time_ns; }
  void add_callback(std::int64_t time_ns) { callbacks_ns_ += time_ns; }
  void add_summary(std::int64_t copying_ns) { summaries_ns_ += copying_ns; }

  /// True if the budget has `next_step` recorded. It fills in `step.ranges` itself.
  bool picks_next(OverheadBudget::Step step, std::int64_t next_step, const WritingCost& writing);

  /// After `Recording::copy_all_but_rows`, whose estimate a budget replaces with the measured cost.
  void report_to(ProfileData& data, const WritingCost& writing) const;

 private:
  [[nodiscard]] OverheadBudget::Costs costs(const WritingCost& writing) const;

  const Recording* recording_;
  std::optional<OverheadBudget> budget_;
  std::int64_t ranges_ = 0;
  std::int64_t start_ns_ = 0;
  std::int64_t idle_ns_ = 0;
  std::int64_t callbacks_ns_ = 0;
  std::int64_t summaries_ns_ = 0;
};

}  // namespace stepscope::detail
