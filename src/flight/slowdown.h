#pragma once

#include <string>

#include "flight/flight_log.h"

namespace stepscope::detail {

/// A sentence on what took longer in the log's last step than in those before it.
std::string explain_slowdown(const FlightLog& log);

}  // namespace stepscope::detail
