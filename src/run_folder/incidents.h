#pragma once

#include <stepscope/incident.h>
#include <stepscope/profile.h>

#include <filesystem>
#include <string>
#include <vector>

namespace stepscope::detail {

/// In an incident's trace, the top-level key that has its reason.
inline constexpr const char* kIncidentKey = "stepscopeIncident";

/// The one that `profile` is itself, and those of its run under `run_folder`, in order of step.
std::vector<SavedIncident> find_incidents(const Profile& profile,
                                          const std::filesystem::path& run_folder,
                                          std::vector<std::string>& warnings);

}  // namespace stepscope::detail
