#pragma once

#include <cstdint>
#include <utility>

#include "model/profile_data.h"

namespace stepscope::detail {

/// Counts a schedule's cycles and, without `acc_events`, cuts a profile down to the latest.
class CycleTracker {
 public:
  [[nodiscard]] std::int64_t current() const { return cycle_; }
  [[nodiscard]] bool has_steps(std::int64_t recorded_steps) const {
    return recorded_steps > steps_before_;
  }

  /// `ended` has the cycle's statistics, or nothing if cycles add up.
  void end_cycle(ProfileData ended, std::int64_t recorded_steps) {
    ended_ = std::move(ended);
    ended_.recorded_steps = recorded_steps - std::exchange(steps_before_, recorded_steps);
    ++cycle_;
  }

  /// `data` must have the open cycle's statistics.
  void keep_only_latest(ProfileData& data) const {
    data.recorded_steps -= steps_before_;
    // A cycle takes over with its first whole step, so a loop that ends as one begins loses
    // nothing.
    const bool shows_ended = cycle_ > 0 && data.recorded_steps == 0;
    if (shows_ended) {
      data.entries = ended_.entries;
      data.key_storage = ended_.key_storage;
      data.losses.unkeyed_calls = ended_.losses.unkeyed_calls;
      data.totals = ended_.totals;
      data.recorded_steps = ended_.recorded_steps;
    }
    const std::int64_t cycle = shows_ended ? cycle_ - 1 : cycle_;
    keep_only_events_of(data, cycle);
    data.omits_earlier_cycles = cycle > 0;
  }

  static void keep_only_events_of(ProfileData& data, std::int64_t cycle) {
    std::erase_if(data.segments, [&](const auto& segment) { return segment->cycle != cycle; });
  }

 private:
  std::int64_t cycle_ = 0;
  std::int64_t steps_before_ = 0;  ///< Recorded ones.
  ProfileData ended_;
};

}  // namespace stepscope::detail
