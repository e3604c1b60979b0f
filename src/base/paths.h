#pragma once

#include <stepscope/export.h>

#include <filesystem>
#include <string>
#include <vector>

namespace stepscope::detail {

/// The name to try after `attempt` - 1 others were taken.
std::string numbered_name(const std::string& wanted, int attempt);

/// In order of name. A folder that cannot be read has none.
STEPSCOPE_API std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);

STEPSCOPE_API std::string host_name();

}  // namespace stepscope::detail
