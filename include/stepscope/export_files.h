#pragma once

#include <stepscope/export.h>
#include <stepscope/profile.h>

#include <filesystem>

namespace stepscope {

/// Writes all of the profile's events to one file, compressed if its name ends in ".gz" or ".zst".
STEPSCOPE_API void export_chrome_trace(const Profile& profile, const std::filesystem::path& path);

/// Writes `folded_stacks(profile)`.
STEPSCOPE_API void export_stacks(const Profile& profile, const std::filesystem::path& path);

}  // namespace stepscope
