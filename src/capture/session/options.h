#pragma once

#include <stepscope/flight_recorder_options.h>
#include <stepscope/profiling_options.h>

#include <string>

#include "model/profile_data.h"

namespace stepscope::detail {

/// Throws `std::invalid_argument`, naming the option, its value and the remedy.
void check_options(const ProfilingOptions& options);
void check_options(const FlightRecorderOptions& options);

std::string worker_name_or_default(const std::string& worker_name);

inline bool uses_kineto(const RunInfo& run) {
  return run.engine == "kineto";
}

/// What the options alone say about a run.
RunInfo describe_options(const ProfilingOptions& options);

}  // namespace stepscope::detail
