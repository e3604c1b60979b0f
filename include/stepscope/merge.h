#pragma once

#include <stepscope/export.h>
#include <stepscope/load.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace stepscope {

struct MergeOptions {
  /// `output` is a folder, and gets one file for each rank, as HolisticTraceAnalysis needs.
  bool per_rank = false;
  ProgressCallback on_progress{};
  std::optional<std::int64_t> run{};  ///< As in `LoadOptions`.
};

struct MergeResult {
  std::vector<std::filesystem::path> files{};
  std::vector<std::string> warnings{};
};

/// Joins the traces at `input` on one time base, with all of their events and arguments. A single
/// file is compressed if its name ends in ".gz" or ".zst". Throws as `load` does, and never
/// replaces an input.
STEPSCOPE_API MergeResult merge(const std::filesystem::path& input,
                                const std::filesystem::path& output,
                                const MergeOptions& options = {});

}  // namespace stepscope
