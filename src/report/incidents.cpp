#include "report/incidents.h"

#include <stepscope/load.h>

#include <algorithm>
#include <set>

#include "flight/incident_file.h"
#include "formats/json/json_value.h"
#include "run_folder/run_layout.h"

namespace stepscope::detail {
namespace {

void add_incident(const Profile& profile, const std::string& file, Json& incidents) {
  const auto& metadata = profile.data().metadata;
  if (metadata && metadata->contains(kIncidentKey)) {
    const JsonValue incident = parse_leniently(metadata->at(kIncidentKey));
    incidents.push_back({{"step", integer_in(member_of(incident, "step"))},
                         {"rank", profile.rank()},
                         {"kind", text_in(member_of(incident, "kind"))},
                         {"reason", text_in(member_of(incident, "reason"))},
                         {"file", file}});
  }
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

Json incidents_json(const Profile& profile, const std::filesystem::path& run_folder,
                    std::vector<std::string>& warnings) {
  std::set<std::filesystem::path> files;
  if (const std::filesystem::path folder = run_folder / kIncidentsFolder;
      !run_folder.empty() && is_directory(folder)) {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      if (entry.is_regular_file() && !entry.path().filename().string().starts_with('.')) {
        files.insert(entry.path());
      }
    }
  }
  Json incidents = Json::array();
  add_incident(profile, "", incidents);
  for (const std::filesystem::path& file : files) {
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
  std::stable_sort(incidents.begin(), incidents.end(), [](const Json& left, const Json& right) {
    return left["step"] < right["step"];
  });
  return incidents;
}

}  // namespace stepscope::detail
