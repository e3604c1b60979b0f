#pragma once

#include <stepscope/schedule.h>

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

namespace stepscope::detail {

/// Follows a schedule from step to step, asking it about each step once.
class StepPlan {
 public:
  /// Asks about the first step, so a schedule that throws does so at set-up.
  explicit StepPlan(std::function<ProfilerAction(std::int64_t)> schedule)
      : schedule_(std::move(schedule)), action_(ask(0)) {}

  /// Calls the user's code, which may read the profiler: hold no lock.
  [[nodiscard]] ProfilerAction ask(std::int64_t step) const {
    return schedule_ ? schedule_(step) : ProfilerAction::record;
  }

  [[nodiscard]] std::int64_t steps_done() const { return steps_done_; }
  void advance(ProfilerAction next) {
    ++steps_done_;
    action_ = next;
  }

  // About the step after those done.
  [[nodiscard]] bool records() const { return action_ == ProfilerAction::record || saves(); }
  [[nodiscard]] bool saves() const { return action_ == ProfilerAction::record_and_save; }

  /// Why no step has been recorded, as a sentence.
  [[nodiscard]] std::string why_nothing_recorded() const;

 private:
  std::function<ProfilerAction(std::int64_t)> schedule_;
  std::int64_t steps_done_ = 0;
  ProfilerAction action_;
};

}  // namespace stepscope::detail
