#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace stepscope::detail {

/// The name to try after `attempt` - 1 others were taken.
std::string numbered_name(const std::string& wanted, int attempt);

/// In order of name. A folder that cannot be read has none.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);

}  // namespace stepscope::detail
