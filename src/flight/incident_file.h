#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "flight/flight_log.h"

namespace stepscope::detail {

/// In an incident's trace, the top-level key that has its reason.
inline constexpr const char* kIncidentKey = "stepscopeIncident";

struct IncidentPlace {
  std::filesystem::path run_folder{};
  std::string worker{};
  bool gzip = false;
  bool keeps_disk_reserve = false;

  [[nodiscard]] std::filesystem::path path_for(std::int64_t step) const;
};

/// Writes the log as a trace whose metadata has the reason, over any file that is there.
void save_incident(const FlightLog& log, std::string_view kind, const std::string& reason,
                   const IncidentPlace& place);

/// The same for `stepscope recover`. It replaces only an earlier recovery, and otherwise gives the
/// worker a suffix.
std::filesystem::path save_recovery(const FlightLog& log, const std::string& reason,
                                    const IncidentPlace& place);

}  // namespace stepscope::detail
