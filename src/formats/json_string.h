#pragma once

#include <stepscope/export.h>

#include <string>
#include <string_view>

namespace stepscope::detail {

/// A JSON string, quotes included, from any bytes.
STEPSCOPE_API std::string json_string(std::string_view text);

}  // namespace stepscope::detail
