#pragma once

#include <stepscope/export.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/worker_status.h"
#include "run_folder/runs.h"

namespace stepscope::detail {

/// Every flight recorder's status in a folder, of all its runs, from flight files and status files.
/// What cannot be read is left out, and a status file that cannot be read adds a warning.
STEPSCOPE_API WorkerStatuses read_statuses(const std::filesystem::path& folder,
                                           std::vector<std::string>& warnings);

RunPart part_of_status(const WorkerStatus& status);

/// The statuses of the run that has such a process.
STEPSCOPE_API WorkerStatuses statuses_of_run(const std::filesystem::path& folder,
                                             const std::function<bool(const RunInfo&)>& is_member);

/// For a process that died with a profiler and no flight recorder.
WorkerStatus status_of_summary(const ProfileData& summary);

STEPSCOPE_API std::filesystem::path status_path(const std::filesystem::path& folder,
                                                const std::string& worker);

/// For a status and other small files. They may use a disk's last 5%, since they may explain a hang
/// that a full disk caused. False if it could not be written.
STEPSCOPE_API bool replace_small_file(const std::filesystem::path& path, std::string_view text);

/// A reader replaces this file to have every live flight recorder write its status.
STEPSCOPE_API std::filesystem::path stacks_request_path(const std::filesystem::path& folder);

/// Has the live ones among `workers` write their stacks, and waits a few seconds at most. False if
/// none was asked.
bool ask_for_stacks(const std::filesystem::path& folder, const WorkerStatuses& workers);

}  // namespace stepscope::detail
