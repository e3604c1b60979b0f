#pragma once

#include <stepscope/export.h>

#include <cstdint>

namespace stepscope::detail {

/// Of this process. 0 if it cannot be read.
STEPSCOPE_API std::int64_t peak_resident_bytes();

}  // namespace stepscope::detail
