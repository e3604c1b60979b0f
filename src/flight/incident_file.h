#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "flight/flight_log.h"
#include "model/worker_status.h"
#include "run_folder/incidents.h"

namespace stepscope::detail {

struct IncidentPlace {
  std::filesystem::path run_folder{};
  std::string worker{};
  bool gzip = false;
  bool keeps_disk_reserve = false;

  [[nodiscard]] std::filesystem::path path_for(std::int64_t step) const;
};

/// What an incident's trace says of why it was saved.
struct IncidentHeading {
  std::string kind{};
  std::string reason{};
  std::optional<Location> location{};
  std::vector<ThreadStack> stacks{};
};

/// Writes the log as a trace whose metadata has the heading, over any file that is there.
void save_incident(const FlightLog& log, const IncidentHeading& heading,
                   const IncidentPlace& place);

/// The same for `stepscope recover`. It replaces only an earlier recovery, and otherwise gives the
/// worker a suffix.
std::filesystem::path save_recovery(const FlightLog& log, IncidentHeading heading,
                                    const IncidentPlace& place);

}  // namespace stepscope::detail
