#pragma once

#include <filesystem>
#include <vector>

#include "run_folder/runs.h"

namespace stepscope::detail {

/// Which process wrote it, and when. It reads the header alone, and throws as `load` does.
RunPart part_of_flight_file(const std::filesystem::path& path);

/// In order of name.
std::vector<std::filesystem::path> flight_files_in(const std::filesystem::path& folder);

}  // namespace stepscope::detail
