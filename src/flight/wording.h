#pragma once

#include <stepscope/context.h>
#include <stepscope/export.h>

#include <string>
#include <vector>

#include "flight/flight_log.h"

namespace stepscope::detail {

/// "12.5 ms".
std::string spoken_time(double nanoseconds);

/// `aten::mm [[2, 3], [3, 4]]`, or `the phase "data"`. It is safe for a terminal.
std::string spoken_name(const Key& key, bool with_shapes = true);

/// How the reason of a slow step's incident begins.
STEPSCOPE_API std::string slow_step_cause(std::int64_t step, Duration time, Duration norm);

/// A track's open ranges, outermost first.
std::vector<FlightEvent> open_ranges(const FlightTrack& track);

/// A sentence for each thread that was inside anything where the log ends.
std::vector<std::string> what_was_running(const FlightLog& log);

/// The outermost operator that ended last on the last step's thread. Null if there is none.
const Key* last_operator(const FlightLog& log);

}  // namespace stepscope::detail
