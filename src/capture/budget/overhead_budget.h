#pragma once

#include <cstdint>
#include <deque>
#include <optional>

namespace stepscope::detail {

/// Learns what recording adds to one operator, from how much longer recorded steps take.
class RangeCost {
 public:
  /// `least_ns` is the cost in a tight loop, which no real operator beats.
  /// Until there is a measurement, the cost is taken to be `usual_factor` times that.
  explicit RangeCost(double least_ns, double usual_factor = 3)
      : least_ns_(least_ns), usual_ns_(usual_factor * least_ns), estimate_ns_(usual_ns_) {}

  /// A recorded step after an unrecorded one is a measurement.
  void add_step(std::int64_t time_ns, bool is_recorded, std::int64_t ranges);
  [[nodiscard]] double estimate_ns() const { return estimate_ns_; }
  /// Far above any cost that we have seen.
  [[nodiscard]] double worst_ns() const { return 16 * least_ns_; }

 private:
  void add(double sample_ns);

  double least_ns_;
  double usual_ns_;
  double estimate_ns_;
  std::deque<double> samples_ns_;
  std::optional<std::int64_t> unrecorded_before_ns_;
};

/// Picks the steps to record so that profiling takes a given share of step time. Each step earns
/// its share, and the balance sets the chance that the next is recorded. It reads no clock.
class OverheadBudget {
 public:
  struct Step {
    std::int64_t time_ns = 0;
    std::int64_t ranges = 0;
    bool recorded = false;
    bool requested = false;  ///< By the user, so its cost is counted but not paid for.
  };

  /// What has been timed directly, since the start.
  struct Costs {
    std::int64_t recording_ns = 0;  ///< It grows with the number of recorded steps.
    std::int64_t other_ns = 0;
  };

  OverheadBudget(double share, double least_ns_per_range, std::uint64_t seed)
      : share_(share), range_cost_(least_ns_per_range), seed_(seed) {}

  /// For a budget that takes over after steps of `ranges` were recorded for free. What recording
  /// has cost stays free until it records a step itself, since their files are still being written.
  void follow_free_steps(std::int64_t ranges, Costs costs) {
    follows_free_steps_ = true;
    last_ranges_ = ranges;
    costs_ = costs;
  }
  /// The cost that it has left unpaid so.
  [[nodiscard]] std::int64_t free_ns() const { return free_ns_; }
  void set_seed(std::uint64_t seed) { seed_ = seed; }
  void add(const Step& step, Costs costs);
  /// For the step after those added. Budgets with one seed favour the same steps.
  [[nodiscard]] bool picks(std::int64_t step) const;

  /// What observing has added inside steps, which is not part of `Costs`.
  [[nodiscard]] std::int64_t observing_ns() const { return observing_ns_; }

 private:
  std::int64_t add_recorded(const Step& step);
  [[nodiscard]] double chance() const;
  [[nodiscard]] double recording_cost_ns() const { return recent_costs_ns_ / recent_recordings_; }
  /// How far the balance may fall below the cost of one recording before the chance is 0.
  [[nodiscard]] double reach_ns() const;

  double share_;
  RangeCost range_cost_;
  std::uint64_t seed_;

  bool follows_free_steps_ = false;
  std::int64_t free_ns_ = 0;
  std::int64_t steps_ = 0;
  std::int64_t recordings_ = 0;
  double earning_ns_ = 0;  ///< Of a mean step.
  double balance_ns_ = 0;
  // Sums in which older recordings fade.
  double recent_costs_ns_ = 0;
  double recent_recordings_ = 0;
  std::int64_t last_ranges_ = 0;
  Costs costs_;
  std::int64_t observing_ns_ = 0;
};

}  // namespace stepscope::detail
