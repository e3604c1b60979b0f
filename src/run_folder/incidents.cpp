#include "run_folder/incidents.h"

#include <stepscope/load.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/paths.h"
#include "formats/frames_json.h"
#include "formats/json/json_value.h"
#include "model/profile_data.h"
#include "run_folder/run_layout.h"

namespace stepscope::detail {
namespace {

void add_incident(const Profile& profile, const std::string& file,
                  std::vector<SavedIncident>& incidents) {
  const auto& metadata = profile.data().metadata;
  if (!metadata || !metadata->contains(kIncidentKey)) {
    return;
  }
  const JsonValue json = parse_leniently(metadata->at(kIncidentKey));
  incidents.push_back({.kind = text_in(member_of(json, "kind")),
                       .step = integer_in(member_of(json, "step")),
                       .rank = profile.rank(),
                       .reason = text_in(member_of(json, "reason")),
                       .file = file,
                       .location = location_from(member_of(json, "location"))});
}

/// An incident is of the run in whose time it falls. A first run's own processes may have had a
/// flight recorder for longer than a profiler.
bool is_of_run(const RunInfo& incident, const Profile& profile) {
  const ProfileData& data = profile.data();
  if (data.run.source > Source::summary || !data.status.number) {
    return true;
  }
  return incident.start_ns < data.next_run_ns &&
         std::ranges::any_of(
             profile.ranks(),
             [&](const Profile& rank) {
               const RunInfo& run = rank.data().run;
               const bool is_own = run.pid == incident.pid && run.host == incident.host;
               return incident.start_ns >= local_start_ns(run) ||
                      (is_own && data.status.number == 1);
             });
}

}  // namespace

std::vector<SavedIncident> find_incidents(const Profile& profile,
                                          const std::filesystem::path& run_folder,
                                          std::vector<std::string>& warnings) {
  std::vector<std::pair<std::filesystem::file_time_type, std::filesystem::path>> files;
  if (!run_folder.empty()) {
    for (const std::filesystem::path& file : files_in(run_folder / kIncidentsFolder)) {
      if (std::error_code unknown;
          is_regular_file(file, unknown) && !file.filename().string().starts_with('.')) {
        files.emplace_back(last_write_time(file, unknown), file);
      }
    }
  }
  std::ranges::sort(files, std::greater{});
  std::vector<SavedIncident> incidents;
  add_incident(profile, "", incidents);
  for (const auto& [written, file] : files) {
    constexpr std::size_t kMost = 200;
    if (incidents.size() == kMost) {
      warnings.push_back("only " + std::to_string(kMost) + " of the folder's " +
                         std::to_string(files.size()) + " incidents are shown");
      break;
    }
    try {
      if (const Profile incident = load(file); is_of_run(incident.data().run, profile)) {
        add_incident(incident, "incidents/" + file.filename().string(), incidents);
      }
    } catch (const std::exception& error) {
      warnings.emplace_back(error.what());
    }
  }
  std::ranges::sort(incidents, {},
                    [](const SavedIncident& each) { return std::pair(each.step, each.rank); });
  return incidents;
}

}  // namespace stepscope::detail
