#pragma once

#include <stepscope/profiling_options.h>

#include <cstdint>
#include <optional>

#include "capture/budget/overhead_budget.h"
#include "capture/session/publisher.h"
#include "capture/session/session_samples.h"
#include "capture/session/sources.h"

namespace stepscope::detail {

/// Gathers what a session costs and, under an `overhead_budget`, decides what it can afford.
class OverheadMeter {
 public:
  OverheadMeter(const ProfilingOptions& options, const Sources& sources,
                const SessionSamples& samples, const Publisher& publisher);

  [[nodiscard]] bool has_budget() const { return budget_.has_value(); }
  /// For a process that turns out to be a rank.
  void join_job();

  // The loop's time that the sources do not count themselves.
  void add_start(std::int64_t time_ns) { start_ns_ += time_ns; }
  void add_idle(std::int64_t time_ns) { idle_ns_ += time_ns; }
  void add_callback(std::int64_t time_ns) { callbacks_ns_ += time_ns; }

  /// True if the budget has `next_step` recorded. It fills in `step.ranges` itself.
  bool picks_next(OverheadBudget::Step step, std::int64_t next_step);
  /// For a run that has no loop's steps to choose from: whether it may go on recording.
  [[nodiscard]] bool affords(std::int64_t elapsed_ns) const;

  // Under `stepscope run`, validation earns and spends a share of its own time.
  void set_validating(bool is_validating, std::int64_t now_ns);
  [[nodiscard]] bool is_validating() const { return pass_.has_value(); }
  [[nodiscard]] bool affords_validation(std::int64_t now_ns) const;

  /// Sets the cost. Call it once the rest of `data` is set.
  void report_to(ProfileData& data) const;

 private:
  struct Pass {
    std::int64_t start_ns = 0;
    std::int64_t ranges = 0;  ///< Those observed before it.
  };

  [[nodiscard]] OverheadBudget::Costs costs() const;
  [[nodiscard]] std::int64_t observing_ns() const;
  [[nodiscard]] std::int64_t cost_of_ranges_ns(std::int64_t ranges) const;
  [[nodiscard]] std::int64_t total_ns() const;
  [[nodiscard]] double credit_ns() const;

  // What every step uses comes first, and close together.
  std::optional<OverheadBudget> budget_;
  std::int64_t free_steps_left_;
  OverheadBudget::Costs last_costs_;
  std::int64_t since_costs_ns_ = 0;
  std::int64_t idle_ns_ = 0;
  bool has_steps_ = false;

  const Sources* sources_;
  const SessionSamples* samples_;
  const Publisher* publisher_;
  const bool is_injected_;
  RangeCost range_cost_;  ///< For what the budget does not pay for.
  std::int64_t ranges_ = 0;
  std::int64_t start_ns_ = 0;
  std::int64_t callbacks_ns_ = 0;
  Tally free_steps_;
  std::int64_t free_ranges_ = 0;
  std::int64_t free_cost_ns_ = 0;

  std::optional<Pass> pass_;
  std::int64_t validation_ns_ = 0;
  std::int64_t validation_ranges_ = 0;  ///< Since the free steps.
};

}  // namespace stepscope::detail
