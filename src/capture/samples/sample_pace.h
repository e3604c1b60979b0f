#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace stepscope::detail {

/// Lowers the sampler's rate until its cost fits. It reads no clock.
class SamplePace {
 public:
  /// It may spend `share` of the processor time, and `credit_ns` besides so that a short run has
  /// enough samples.
  SamplePace(double rate, double share, std::int64_t credit_ns)
      : shortest_ns_(1e9 / std::max(rate, 1e-6)),
        share_(share),
        credit_ns_(static_cast<double>(credit_ns)) {}

  /// For a stretch of `wall_ns`, in which the process ran for `cpu_ns` and sampling took `cost_ns`.
  void add(std::int64_t wall_ns, std::int64_t cpu_ns, std::int64_t cost_ns) {
    // A process that hardly runs is waiting for something, and that must still be seen.
    const double earned_ns = share_ * static_cast<double>(std::max(cpu_ns, wall_ns / 10));
    const auto spent_ns = static_cast<double>(std::max<std::int64_t>(cost_ns, 1));
    credit_ns_ = std::min(credit_ns_ + earned_ns - spent_ns, std::max(credit_ns_, kMostSavedNs));
    const double spread = std::min(static_cast<double>(wall_ns) / kCreditSpreadNs, 1.0);
    const double allowed_ns = std::max(earned_ns + (credit_ns_ * spread), earned_ns / 2);
    slowdown_ = std::clamp(slowdown_ * std::clamp(std::sqrt(spent_ns / allowed_ns), 0.5, 2.0), 1.0,
                           std::max(kLongestPeriodNs / shortest_ns_, 1.0));
  }

  /// Between two looks at the threads.
  [[nodiscard]] std::int64_t period_ns() const { return std::llround(shortest_ns_ * slowdown_); }

  /// Between two interruptions of a thread, which cost `each_ns`. They come only with the processor
  /// time that pays for them, so they keep 70% of the share however little a process has run.
  [[nodiscard]] std::int64_t timer_period_ns(std::int64_t each_ns) const {
    const double affordable_ns =
        std::max(static_cast<double>(each_ns) / (0.7 * share_), shortest_ns_);
    return std::min<std::int64_t>(period_ns(), std::llround(affordable_ns));
  }

 private:
  static constexpr double kMostSavedNs = 5e6;
  static constexpr double kCreditSpreadNs = 1e9;
  static constexpr double kLongestPeriodNs = 1e9;

  double shortest_ns_;
  double share_;
  double credit_ns_;
  double slowdown_ = 1;
};

}  // namespace stepscope::detail
