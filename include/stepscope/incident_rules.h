#pragma once

#include <stepscope/context.h>
#include <stepscope/export.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

// When a flight recorder saves. Nothing here reads a clock.

namespace stepscope {

inline constexpr double kDefaultSlowFactor = 3;
inline constexpr Duration kDefaultMinExtraTime{0.04};

/// Tells a stall from the recent norm.
class STEPSCOPE_API StepNorm {
 public:
  StepNorm(double slow_factor, Duration min_extra_time)
      : slow_factor_(slow_factor), min_extra_time_(min_extra_time) {}

  /// Returns the median of the recent steps if this one is far slower.
  std::optional<Duration> add(Duration time);

 private:
  [[nodiscard]] std::optional<Duration> norm_if_slow(Duration time) const;

  double slow_factor_;
  Duration min_extra_time_;
  std::vector<Duration> recent_;
  std::size_t added_ = 0;
};

/// Spaces out the incidents of one kind.
class STEPSCOPE_API IncidentLimit {
 public:
  explicit IncidentLimit(Duration min_interval) : min_interval_(min_interval) {}

  /// One over twice as severe as the last admitted does not wait, so a hiccup hides no stall.
  bool admits(Duration now, double severity = 0);
  [[nodiscard]] std::int64_t refused() const { return refused_; }

 private:
  Duration min_interval_;
  std::optional<Duration> last_time_;
  double last_severity_ = 0;
  std::int64_t refused_ = 0;
};

}  // namespace stepscope
