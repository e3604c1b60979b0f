#pragma once

#include <stepscope/profile.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "run_folder/flight_files.h"
#include "run_folder/runs.h"

namespace stepscope::cli {

/// The summaries and flight files of one run.
struct FolderRun {
  struct Summary {
    std::filesystem::path path;
    std::filesystem::file_time_type written;
    Profile profile;
    detail::RunPart part;
  };
  RunStatus status{};
  std::vector<Summary> summaries{};
  detail::FlightFiles flights{};  ///< Its unreadable rings are of whichever run.
  std::vector<std::string> warnings{};
};

/// For the commands that take a run worker by worker. It reads a summary again only if it changed.
class FolderRuns {
 public:
  /// `run` is as `LoadOptions::run`.
  FolderRuns(std::filesystem::path folder, std::optional<std::int64_t> run)
      : folder_(std::move(folder)), run_(run) {}

  /// Throws if the folder cannot be read, or has no such run.
  FolderRun read();
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  void read_summaries(FolderRun& run);
  [[nodiscard]] FolderRun::Summary summary_at(const std::filesystem::path& path,
                                              bool is_running) const;

  std::filesystem::path folder_;
  std::optional<std::int64_t> run_;
  std::map<std::filesystem::path, FolderRun::Summary> summaries_;
};

}  // namespace stepscope::cli
