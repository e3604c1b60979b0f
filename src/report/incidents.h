#pragma once

#include <stepscope/profile.h>

#include <filesystem>
#include <string>
#include <vector>

#include "base/json_output.h"

namespace stepscope::detail {

/// The one that `profile` is itself, and those of its run under `run_folder`, in order of step.
Json incidents_json(const Profile& profile, const std::filesystem::path& run_folder,
                    std::vector<std::string>& warnings);

}  // namespace stepscope::detail
