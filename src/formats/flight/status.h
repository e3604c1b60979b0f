#pragma once

#include <stepscope/export.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "formats/flight/layout.h"
#include "model/worker_status.h"

// A worker's status: as the JSON of a status file, and as a flight file has it. docs/files.md
// describes both.

namespace stepscope::detail {

inline constexpr std::string_view kStatusSuffix = ".status";

STEPSCOPE_API std::string status_text(const WorkerStatus& status);
/// Throws `Refusal`. Whatever is damaged in it is left out.
STEPSCOPE_API WorkerStatus status_from(std::string_view text);
/// Throws as `load` does.
WorkerStatus read_status_file(const std::filesystem::path& path);

/// The value of `threads` in a status, and of `stacks` in an incident.
std::string threads_json(const std::vector<ThreadStack>& threads);

/// A line of `FlightCollectives::groups`.
STEPSCOPE_API std::string group_line(const GroupLog& group);
STEPSCOPE_API std::vector<GroupLog> groups_in(const FlightCollectives& table);

/// None for a file of version 1, which has no status. Throws as `load` does.
std::optional<WorkerStatus> read_status_of_ring(const std::filesystem::path& path);

}  // namespace stepscope::detail
