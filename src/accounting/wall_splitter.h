#pragma once

#include <stepscope/export.h>
#include <stepscope/incident_rules.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <vector>

#include "accounting/intervals.h"
#include "model/step_log.h"

namespace stepscope::detail {

/// Gives each instant of a run to one part of its wall time: the innermost that covers it.
class STEPSCOPE_API WallSplitter {
 public:
  using Part = std::int64_t WallSplit::*;

  explicit WallSplitter(std::int64_t origin_ns) : origin_ns_(origin_ns) {}

  /// For a compilation, validation pass or checkpoint that has ended. Add it before the step, or
  /// the other such part, that it is in.
  void add_aside(Part part, Interval time);
  void add_step(Interval time) {
    // A short step cannot be a stall. It finds cold caches, so it touches as little as it can.
    if (asides_.empty() && has_steps_ && time.length() < kShortNs) [[likely]] {
      split_.training_ns += time.length();
      short_ns_[short_steps_++ % short_ns_.size()] = static_cast<std::int32_t>(time.length());
      has_last_step_compiled_ = false;
    } else {
      judge_step(time);
    }
  }
  [[nodiscard]] bool has_last_step_compiled() const { return has_last_step_compiled_; }
  [[nodiscard]] WallSplit split(std::int64_t now_ns) const;

 private:
  struct Aside {
    Part part;
    Interval time;
    std::int64_t time_ns;  ///< Less than all of `time` if it stands for several.
  };

  static constexpr std::int64_t kShortNs =
      std::chrono::round<std::chrono::nanoseconds>(kDefaultMinExtraTime).count();

  void judge_step(Interval time);

  bool has_steps_ = false;
  bool has_last_step_compiled_ = false;
  std::vector<Aside> asides_;    ///< Those that no step has passed yet.
  std::size_t short_steps_ = 0;  ///< Those that `norm_` has not been given yet.
  WallSplit split_;
  std::array<std::int32_t, 128> short_ns_{};  ///< The latest of them.
  std::int64_t origin_ns_;
  StepNorm norm_{kDefaultSlowFactor, kDefaultMinExtraTime};
};

}  // namespace stepscope::detail
