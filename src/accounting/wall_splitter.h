#pragma once

#include <stepscope/export.h>
#include <stepscope/incident_rules.h>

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
  void add_step(Interval time);
  [[nodiscard]] bool has_last_step_compiled() const { return has_last_step_compiled_; }
  [[nodiscard]] WallSplit split(std::int64_t now_ns) const;

 private:
  struct Aside {
    Part part;
    Interval time;
    std::int64_t time_ns;  ///< Less than all of `time` if it stands for several.
  };

  std::int64_t origin_ns_;
  bool has_steps_ = false;
  bool has_last_step_compiled_ = false;
  std::vector<Aside> asides_;  ///< Those that no step has passed yet.
  WallSplit split_;
  StepNorm norm_{kDefaultSlowFactor, kDefaultMinExtraTime};
};

}  // namespace stepscope::detail
