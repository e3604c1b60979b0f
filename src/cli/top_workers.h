#pragma once

#include <stepscope/analysis_results.h>
#include <stepscope/profile.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/folder_runs.h"

namespace stepscope::cli {

struct WorkerView {
  std::string name;
  Profile profile;
  std::string state{};
  std::int64_t steps_done = 0;
  StepHistory history{};
  std::vector<NamedTime> phases{};
  std::optional<double> age_seconds{};  ///< Of the summary of one that is running.
  bool is_from_ring = false;            ///< So its figures are of the last steps alone.
};

struct JobView {
  std::vector<WorkerView> workers{};
  std::int64_t running = 0;
  std::int64_t incidents = 0;
  std::vector<std::string> warnings{};
  RunStatus status{};
  std::int64_t stalled = 0;  ///< They are among those that are running.
  std::optional<Finding> verdict{};
};

/// Follows the workers of one run in a folder. Unless `run` is given, a new run takes over.
class JobWatch {
 public:
  JobWatch(std::filesystem::path folder, std::optional<std::int64_t> run)
      : runs_(std::move(folder), run) {}

  JobView look();
  [[nodiscard]] bool has_seen_it_run() const { return has_seen_it_run_; }

 private:
  FolderRuns runs_;
  bool has_seen_it_run_ = false;
};

}  // namespace stepscope::cli
