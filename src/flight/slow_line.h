#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "flight/flight_log.h"

namespace stepscope::detail {

struct SlowLine {
  Location location{};
  std::string sentence{};
};

/// The line that took the most extra time in the log's last step, by the samples. None if no line
/// took a good part of it.
std::optional<SlowLine> find_slow_line(const FlightLog& log);

}  // namespace stepscope::detail
