#pragma once

#include <stepscope/export.h>
#include <stepscope/peak.h>
#include <stepscope/profile.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <optional>

namespace stepscope {

/// Told the bytes read and the bytes in all, on the calling thread, about ten times a second. If it
/// throws, reading stops and the exception passes on.
using ProgressCallback = std::function<void(std::uint64_t done, std::uint64_t total)>;

/// For `LoadOptions::run`: joins all the runs in a folder.
inline constexpr std::int64_t kAllRuns = std::numeric_limits<std::int64_t>::max();

struct LoadOptions {
  /// Keeps this rank alone.
  std::optional<std::int64_t> rank{};
  /// False leaves a run folder's traces unread, which is quicker if only tables are wanted.
  bool with_events = true;
  /// Counts Python frames as operators, as `key_averages` does in torch 2.13.
  bool python_frames_as_rows = false;
  ProgressCallback on_progress{};
  /// Shows FLOPs in the text tables of a `torch.profiler` trace. Its rows have them either way.
  bool with_flops = false;
  Peak peak{};  ///< In place of the one that was recorded.
  /// Which run of a reused folder to read, counted from 1, or `kAllRuns`. Unset: the latest.
  std::optional<std::int64_t> run{};
  /// For a folder that has only a flight recorder's files, gives a profile with no rows in place of
  /// an error. `analyze` still finds its hang, death and incidents.
  bool allows_empty = false;
};

/// Reads a trace, a summary, a run folder or a folder of traces, ours or `torch.profiler`'s.
///
/// Damage is described in `warnings()`. What cannot be read at all throws `std::invalid_argument`,
/// or `std::system_error` if the system refused, naming the file and the cause.
STEPSCOPE_API Profile load(const std::filesystem::path& path, const LoadOptions& options = {});

}  // namespace stepscope
