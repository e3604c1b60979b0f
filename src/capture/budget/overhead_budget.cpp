#include "capture/budget/overhead_budget.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace stepscope::detail {
namespace {

// The rest is a margin for error.
constexpr double kShareSpent = 0.9;
// A recorded step also leaves caches cold for the next, which cannot be timed.
constexpr double kPricePerTimedCost = 1.3;

/// From 0 up to 1, by the SplitMix64 mix.
double uniform(std::uint64_t seed, std::int64_t step) {
  std::uint64_t word = seed + ((static_cast<std::uint64_t>(step) + 1) * 0x9E3779B97F4A7C15U);
  word = (word ^ (word >> 30U)) * 0xBF58476D1CE4E5B9U;
  word = (word ^ (word >> 27U)) * 0x94D049BB133111EBU;
  return static_cast<double>((word ^ (word >> 31U)) >> 11U) * 0x1p-53;
}

}  // namespace

void RangeCost::add_step(std::int64_t time_ns, bool is_recorded, std::int64_t ranges) {
  if (is_recorded && unrecorded_before_ns_ && ranges > 0) {
    add(static_cast<double>(time_ns - *unrecorded_before_ns_) / static_cast<double>(ranges));
  }
  unrecorded_before_ns_ = is_recorded ? std::nullopt : std::optional(time_ns);
}

void RangeCost::add(double sample_ns) {
  constexpr std::size_t kSamplesKept = 64;
  samples_ns_.push_back(sample_ns);
  if (samples_ns_.size() > kSamplesKept) {
    samples_ns_.pop_front();
  }
  std::vector<double> sorted(samples_ns_.begin(), samples_ns_.end());
  std::ranges::sort(sorted);
  const double median = sorted[(sorted.size() - 1) / 2];
  if (sorted.size() < 3) {
    estimate_ns_ = std::clamp(median, usual_ns_, worst_ns());
    return;
  }
  // Where steps vary by more than recording adds, the median is noise. Then the usual cost stands,
  // as far as the median's 95% interval allows.
  const auto count = static_cast<double>(sorted.size());
  const auto margin = static_cast<std::size_t>(std::max(0.0, (count / 2) - std::sqrt(count)));
  const double low = sorted[margin];
  const double high = sorted[sorted.size() - 1 - margin];
  const bool is_clear = high - low < median;
  estimate_ns_ = std::max(least_ns_, is_clear ? median : std::clamp(usual_ns_, low, high));
}

void OverheadBudget::add(const Step& step, Costs costs) {
  range_cost_.add_step(step.time_ns, step.recorded, step.ranges);
  const std::int64_t observing_ns = step.recorded ? add_recorded(step) : 0;
  observing_ns_ += observing_ns;

  const double earned_ns =
      kShareSpent * share_ *
      static_cast<double>(std::max<std::int64_t>(step.time_ns - observing_ns, 0));
  // A long memory, so that the chance does not follow the rhythm of the steps.
  constexpr std::int64_t kStepsAveraged = 256;
  earning_ns_ +=
      (earned_ns - earning_ns_) / static_cast<double>(std::min(++steps_, kStepsAveraged));
  balance_ns_ += earned_ns - static_cast<double>(costs.other_ns - costs_.other_ns);
  if (follows_free_steps_ && recordings_ == 0) {
    free_ns_ += costs.recording_ns - costs_.recording_ns;
  } else if (!step.requested) {
    const double cost_ns =
        kPricePerTimedCost *
        static_cast<double>(observing_ns + costs.recording_ns - costs_.recording_ns);
    balance_ns_ -= cost_ns;
    recent_costs_ns_ += cost_ns;
  }
  costs_ = costs;
  if (recordings_ > 0) {  // Savings must not pay for a burst.
    balance_ns_ = std::min(balance_ns_, 4 * reach_ns());
  }
}

bool OverheadBudget::picks(std::int64_t step) const {
  return uniform(seed_, step) < chance();
}

std::int64_t OverheadBudget::add_recorded(const Step& step) {
  if (!step.requested) {
    // The first ones pay for setting up tables, and are soon forgotten.
    const double kept = ++recordings_ <= 3 ? 0.25 : 15.0 / 16;
    recent_costs_ns_ *= kept;
    recent_recordings_ = (recent_recordings_ * kept) + 1;
    last_ranges_ = step.ranges;
  }
  return std::min(step.time_ns, static_cast<std::int64_t>(range_cost_.estimate_ns() *
                                                          static_cast<double>(step.ranges)));
}

double OverheadBudget::chance() const {
  if (follows_free_steps_ && recordings_ == 0) {
    // Accounting for a step and writing it cost about as much again as observing it.
    const double cost_ns = 2 * range_cost_.estimate_ns() * static_cast<double>(last_ranges_);
    return steps_ > 1 && balance_ns_ > cost_ns ? 1 : 0;
  }
  // One early step is recorded on credit, to learn the cost. The very first are not typical.
  if (recordings_ == 0) {
    return steps_ < 2 ? 0 : static_cast<double>(steps_ - 1) / 6;
  }
  const double cost_ns = std::max(recording_cost_ns(), 1.0);
  const double chance = earning_ns_ / cost_ns * (1 + ((balance_ns_ - cost_ns) / reach_ns()));
  // Unless it surely pays for all, some steps stay unrecorded, to measure the others against.
  const bool is_sure =
      cost_ns + (range_cost_.worst_ns() * static_cast<double>(last_ranges_)) < earning_ns_;
  return is_sure ? chance : std::min(chance, 15.0 / 16);
}

double OverheadBudget::reach_ns() const {
  constexpr double kStepsToSettle = 100;
  return std::max({recording_cost_ns(), kStepsToSettle * earning_ns_, 1.0});
}

}  // namespace stepscope::detail
