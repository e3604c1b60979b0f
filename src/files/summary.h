#pragma once

#include <filesystem>
#include <string>

#include "files/text_buffer.h"
#include "profile/profile_data.h"

namespace stepscope::detail {

/// Writes the statistics in full, so that any grouping can be made from the file later.
void write_summary(const TextSink& sink, const ProfileData& data, const std::string& worker);
/// The same, to a file that is replaced only when the new one is whole.
void save_summary(const std::filesystem::path& path, const ProfileData& data,
                  const std::string& worker);

}  // namespace stepscope::detail
