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

/// One HTML page that opens offline: findings, steps, operators, a timeline and the rest.
struct STEPSCOPE_API Report {
  std::string html{};
  RunStatus run{};                ///< Which run of its folder it shows.
  std::filesystem::path input{};  ///< What it was made from. Empty for a profile.

  /// Refuses to replace `input`.
  void save(const std::filesystem::path& output) const;
};

STEPSCOPE_API Report make_report(const Profile& profile, const ReportOptions& options = {});

/// The same for whatever `load` reads.
STEPSCOPE_API Report make_report(const std::filesystem::path& input,
                                 const ReportOptions& options = {},
                                 const LoadOptions& loading = {});

/// Makes a report and saves it.
STEPSCOPE_API void report(const Profile& profile, const std::filesystem::path& output,
                          const ReportOptions& options = {});

/// The same for whatever `load` reads. Returns which run that was.
STEPSCOPE_API RunStatus report(const std::filesystem::path& input,
                               const std::filesystem::path& output,
                               const ReportOptions& options = {}, const LoadOptions& loading = {});

}  // namespace stepscope
