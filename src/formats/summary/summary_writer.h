#pragma once

#include <stepscope/export.h>

#include <filesystem>
#include <string>

#include "base/text_buffer.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// Writes the statistics in full, so that any grouping can be made from the file later.
void write_summary(const TextSink& sink, const ProfileData& data, const std::string& worker);
/// The same, to a file that is replaced only when the new one is whole.
void save_summary(const std::filesystem::path& path, const ProfileData& data,
                  const std::string& worker);
// The same in two parts, for a summary that is saved twice.
std::string summary_text(const ProfileData& data, const std::string& worker);
void save_summary(const std::filesystem::path& path, std::string_view text);

/// For a process that ended its summary as finished, and then exited with a failure status.
STEPSCOPE_API void mark_interrupted(const std::filesystem::path& summary);

}  // namespace stepscope::detail
