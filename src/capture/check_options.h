#pragma once

#include <stepscope/profiling_options.h>

namespace stepscope::detail {

/// Throws `std::invalid_argument`, naming the option, its value and the remedy.
void check_options(const ProfilingOptions& options);

}  // namespace stepscope::detail
