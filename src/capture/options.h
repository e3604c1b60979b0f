#pragma once

#include <stepscope/profiling_options.h>

#include "profile/profile_data.h"

namespace stepscope::detail {

/// Throws `std::invalid_argument`, naming the option, its value and the remedy.
void check_options(const ProfilingOptions& options);

/// What `Engine::automatic` comes to.
bool uses_kineto(const ProfilingOptions& options);

/// What the options alone say about a run.
RunInfo describe_options(const ProfilingOptions& options);

}  // namespace stepscope::detail
