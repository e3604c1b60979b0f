#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/worker_status.h"
#include "run_folder/runs.h"

namespace stepscope::detail {

/// What flight recorders have left in a folder.
struct FlightFiles {
  struct Ring {
    std::filesystem::path path;
    RunPart part;
  };

  std::vector<Ring> rings{};
  WorkerStatuses statuses{};                                        ///< In order of rank.
  std::map<std::filesystem::path, std::string> unreadable_rings{};  ///< Each with the reason.
  std::vector<std::string> warnings{};
};

FlightFiles find_flight_files(const std::filesystem::path& folder);

/// Chooses among the runs of `parts` and `flights`, and leaves in `flights` only that run's. Throws
/// `Refusal`.
ChosenRun choose_with_flights(std::vector<RunPart> parts, std::optional<std::int64_t> wanted,
                              FlightFiles& flights);

/// In order of name.
std::vector<std::filesystem::path> flight_files_in(const std::filesystem::path& folder);

}  // namespace stepscope::detail
