#pragma once

#include <cstdint>
#include <vector>

#include "accounting/intervals.h"
#include "model/frame.h"

namespace stepscope::detail {

/// A stack of the loop's thread.
struct FlightSample {
  Interval time{};  ///< From the sample before it to when it was taken.
  std::int64_t thread = 0;
  std::vector<Frame> frames{};  ///< Outermost first: the user's, and what their line called.
};

}  // namespace stepscope::detail
