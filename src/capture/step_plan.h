#pragma once

#include <stepscope/schedule.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

namespace stepscope::detail {

/// Follows a schedule from step to step, asking it about each step once.
class StepPlan {
 public:
  explicit StepPlan(std::function<ProfilerAction(std::int64_t)> schedule)
      : schedule_(std::move(schedule)) {}

  [[nodiscard]] std::int64_t steps_done() const { return steps_done_; }
  void advance();

  /// About the step after those done. If the schedule throws, so does this, and the step is idle.
  bool records();
  bool saves();

  /// Why no step has been recorded, as a sentence.
  [[nodiscard]] std::string why_nothing_recorded() const;

 private:
  ProfilerAction action();

  std::function<ProfilerAction(std::int64_t)> schedule_;
  std::int64_t steps_done_ = 0;
  std::optional<ProfilerAction> action_;
};

}  // namespace stepscope::detail
