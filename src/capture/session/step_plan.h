#pragma once

#include <stepscope/schedule.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>

namespace stepscope::detail {

/// Follows a schedule from step to step, asking it about each step once. Steps that a budget picks
/// or a user requests are recorded as well.
class StepPlan {
 public:
  /// Asks about the first step, so a schedule that throws does so at set-up.
  StepPlan(std::function<ProfilerAction(std::int64_t)> schedule, bool has_budget,
           std::int64_t unbudgeted_steps)
      : schedule_(std::move(schedule)),
        has_budget_(has_budget),
        unbudgeted_steps_(unbudgeted_steps),
        action_(ask(0)) {}

  /// Calls the user's code, which may read the profiler: hold no lock.
  [[nodiscard]] ProfilerAction ask(std::int64_t step) const {
    if (has_budget_) {
      return step < unbudgeted_steps_ ? ProfilerAction::record : ProfilerAction::none;
    }
    return schedule_ ? schedule_(step) : ProfilerAction::record;
  }

  [[nodiscard]] std::int64_t steps_done() const { return steps_done_; }
  /// `newly_requested` is a number of steps, from the next on.
  void advance(ProfilerAction next, bool picked, std::int64_t newly_requested) {
    ++steps_done_;
    requested_steps_ = std::max<std::int64_t>(requested_steps_ - 1, 0) + newly_requested;
    action_ = picked || is_requested() ? std::max(next, ProfilerAction::record) : next;
  }

  // For requests, which overlap, and so are not planned one by one.
  void request(std::int64_t steps) { requested_steps_ = steps; }
  void count_request(bool is_recorded) {
    ++steps_done_;
    requested_steps_ -= is_recorded && is_requested() ? 1 : 0;
  }

  // About the step after those done.
  [[nodiscard]] bool records() const { return action_ == ProfilerAction::record || saves(); }
  [[nodiscard]] bool warms_up() const { return action_ == ProfilerAction::warmup; }
  [[nodiscard]] bool saves() const { return action_ == ProfilerAction::record_and_save; }
  [[nodiscard]] bool is_requested() const { return requested_steps_ > 0; }

  /// Why no step has been recorded, as a sentence.
  [[nodiscard]] std::string why_nothing_recorded() const;

 private:
  std::function<ProfilerAction(std::int64_t)> schedule_;
  bool has_budget_;
  std::int64_t unbudgeted_steps_;  ///< The first ones, which are recorded whatever they cost.
  std::int64_t steps_done_ = 0;
  std::int64_t requested_steps_ = 0;
  ProfilerAction action_;
};

}  // namespace stepscope::detail
