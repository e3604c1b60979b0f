#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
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

/// Where the program was.
struct IncidentStacks {
  std::optional<Location> location{};
  std::vector<ThreadStack> threads{};
};

/// Writes the log as a trace whose metadata has the reason, over any file that is there.
void save_incident(const FlightLog& log, std::string_view kind, const std::string& reason,
                   const IncidentPlace& place, const IncidentStacks& stacks = {});

/// The same for `stepscope recover`. It replaces only an earlier recovery, and otherwise gives the
/// worker a suffix.
std::filesystem::path save_recovery(const FlightLog& log, const std::string& reason,
                                    const IncidentPlace& place, const IncidentStacks& stacks = {});

}  // namespace stepscope::detail
