#pragma once

#include <stepscope/export.h>
#include <stepscope/load.h>
#include <stepscope/profile.h>

#include <filesystem>
#include <string>

namespace stepscope {

struct ReportOptions {
  /// Empty: the input's name, or "Profile".
  std::string title{};
  /// A run folder whose flight recorder's incidents are shown. Empty: the input, if it is a folder.
  std::filesystem::path incidents_from{};
  bool with_source = true;  ///< The text round the slowest lines.
};

/// Writes one HTML file that opens offline: findings, steps, operators, a timeline and the rest.
STEPSCOPE_API void report(const Profile& profile, const std::filesystem::path& output,
                          const ReportOptions& options = {});

/// The same for whatever `load` reads. Returns which run that was.
STEPSCOPE_API RunStatus report(const std::filesystem::path& input,
                               const std::filesystem::path& output,
                               const ReportOptions& options = {}, const LoadOptions& loading = {});

}  // namespace stepscope
