#pragma once

#include <stepscope/profile.h>

#include <filesystem>
#include <optional>
#include <string>

#include "cli/run_injection.h"

namespace stepscope::cli {

struct RunResults {
  std::optional<Profile> profile{};  ///< None if no process ran an operator.
  bool is_saved = true;              ///< The run folder has every process's last summary.
};

/// What this run's processes left in `folder` or, failing that, in the scratch folders. It deletes
/// the files of helpers: processes with no operator, or with no step where others have.
RunResults gather_results(const std::filesystem::path& folder, const Injection& injection);

/// Notes how the command's own process ended. If nothing hung or died, it deletes the flight files
/// and status files of this run's processes that have finished.
void settle_flight_files(const std::filesystem::path& folder, const Injection& injection,
                         pid_t child, Ending ending);

/// Leaves an empty summary in a reused folder, so that no earlier run is taken for this one.
void mark_empty_run(const std::filesystem::path& folder, const Injection& injection, Ending ending);

/// The cause, for when `gather_results` gives nothing.
std::string why_nothing_was_recorded(const Injection& injection, Ending ending);

}  // namespace stepscope::cli
