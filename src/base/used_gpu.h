#pragma once

#include <stepscope/export.h>

#include <string>

namespace stepscope::detail {

STEPSCOPE_API bool is_cuda_driver_loaded();

/// The name of a CUDA device that this process has a context on, or nothing. It neither loads nor
/// initialises the driver.
STEPSCOPE_API std::string name_of_used_gpu();

}  // namespace stepscope::detail
