#pragma once

#include <stepscope/export.h>

#include <cstdint>

namespace stepscope {

enum class ProfilerAction : std::uint8_t {
  none,
  warmup,
  record,
  record_and_save,  ///< The last step of a cycle.
};

/// Which steps to record: `skip_first` steps, then cycles of `wait`, `warmup` and `active` steps.
struct STEPSCOPE_API Schedule {
  std::int64_t wait = 0;
  std::int64_t warmup = 0;
  std::int64_t active = 1;
  std::int64_t repeat = 0;  ///< The number of cycles; 0 is for ever.
  std::int64_t skip_first = 0;
  bool skip_first_wait = false;  ///< Leaves the wait out of the first cycle.

  /// `step` counts from the profiler's first step. Throws `std::invalid_argument` if `validate()`
  /// would, or if `step` is negative.
  ProfilerAction operator()(std::int64_t step) const;

  /// Throws `std::invalid_argument`, naming the field that is out of range.
  void validate() const;
};

}  // namespace stepscope
