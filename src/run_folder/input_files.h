#pragma once

#include <stepscope/load.h>

#include <filesystem>
#include <string>
#include <vector>

#include "base/parallel.h"
#include "formats/recorded_file.h"
#include "model/worker_status.h"

namespace stepscope::detail {

struct InputOptions {
  ReadOptions read{};
  bool skips_summarised_traces = false;
  /// False keeps only what places each file among the others.
  bool keeps_events = true;
  ProgressCallback on_progress{};
  std::optional<std::int64_t> run{};  ///< As in `LoadOptions`.
  bool allows_empty = false;          ///< Likewise.
};

struct InputFiles {
  std::vector<RecordedFile> files{};
  std::vector<std::string> notices{};  ///< Of files that were passed over.
  std::uint64_t bytes = 0;
  std::vector<std::filesystem::path> paths{};  ///< All that were found, of whichever run.
  // As in `ProfileData`.
  RunStatus status{};
  std::int64_t next_run_ns = INT64_MAX;
  std::vector<std::string> unfit{};
  std::filesystem::path folder{};
  WorkerStatuses workers{};
};

/// Reads a file, or in parallel the files of one run in a folder. Throws as `load` does, unless
/// one can be read.
InputFiles read_input(const std::filesystem::path& path, const InputOptions& options);

/// As `run_in_parallel`. It also reports at the end, and stops the reading if `report` throws.
void run_reading(std::size_t tasks, const ParallelTask& read, ReadProgress& progress,
                 const std::function<void()>& report);

}  // namespace stepscope::detail
