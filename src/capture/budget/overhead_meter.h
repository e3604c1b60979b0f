#pragma once

#include <stepscope/profiling_options.h>

#include <cstdint>
#include <optional>

#include "capture/budget/overhead_budget.h"
#include "capture/session/session_samples.h"
#include "capture/session/sources.h"
#include "run_folder/run_output.h"

namespace stepscope::detail {

/// Gathers what a session costs and, under an `overhead_budget`, decides what it can afford.
class OverheadMeter {
 public:
  OverheadMeter(const ProfilingOptions& options, const Sources& sources,
                const SessionSamples& samples);

  [[nodiscard]] bool has_budget() const { return budget_.has_value(); }
  /// For a process that turns out to be a rank.
  void join_job();

  // The loop's time that the sources do not count themselves.
  void add_start(std::int64_t time_ns) { start_ns_ += time_ns; }
  void add_idle(std::int64_t time_ns) { idle_ns_ += time_ns; }
  void add_callback(std::int64_t time_ns) { callbacks_ns_ += time_ns; }

  /// True if the budget has `next_step` recorded. It fills in `step.ranges` itself.
  bool picks_next(OverheadBudget::Step step, std::int64_t next_step, const WritingCost& writing);

  /// For a run that has no loop's steps to choose from: whether it may go on recording.
  [[nodiscard]] bool affords(std::int64_t elapsed_ns, const WritingCost& writing) const;

  /// Sets the cost. Call it once the rest of `data` is set.
  void report_to(ProfileData& data, const WritingCost& writing) const;

 private:
  [[nodiscard]] OverheadBudget::Costs costs(const WritingCost& writing) const;
  [[nodiscard]] std::int64_t observing_ns() const;

  const Sources* sources_;
  const SessionSamples* samples_;
  std::optional<OverheadBudget> budget_;
  RangeCost range_cost_;  ///< Without a budget, which has its own.
  bool has_steps_ = false;
  std::int64_t ranges_ = 0;
  std::int64_t start_ns_ = 0;
  std::int64_t idle_ns_ = 0;
  std::int64_t callbacks_ns_ = 0;
};

}  // namespace stepscope::detail
