#pragma once

#include <string_view>

#include "profile/key.h"

namespace stepscope::detail {

/// torch's tables leave these out.
inline bool is_hidden_name(std::string_view name) {
  return name == "aten::is_leaf" || name == "aten::output_nr" || name == "aten::_version" ||
         name.starts_with("profiler::_record_function_");
}

/// torch's own steps share one row, as they do in its tables.
inline std::string_view merged_name(std::string_view name) {
  return name.starts_with("ProfilerStep#") ? kStepName : name;
}

}  // namespace stepscope::detail
