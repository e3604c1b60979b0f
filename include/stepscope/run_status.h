#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stepscope {

/// How a run stood when its files were read. Of several ranks, the later value here applies.
enum class RunState : std::uint8_t {
  finished,  ///< Also a live profiler's results, and a trace, which cannot tell.
  running,
  interrupted,  ///< An exception ended it.
  died,         ///< Its process ended without stopping the profiler.
};

/// As in summaries, JSON output and Python.
inline constexpr auto kRunStateNames =
    std::to_array<std::string_view>({"finished", "running", "interrupted", "died"});

constexpr std::string_view name_of(RunState state) {
  return kRunStateNames.at(static_cast<std::size_t>(state));
}

/// Which run of a folder a profile is, and whether that run finished.
struct RunStatus {
  /// Counted from 1, in order of start. None if all of the folder's runs were joined.
  std::optional<std::int64_t> number{1};
  std::int64_t count = 1;  ///< Of the runs in the folder.
  RunState state = RunState::finished;
  /// The same in sentences, if there is anything to say. Text starts with them, and they are also
  /// the first warnings.
  std::vector<std::string> headlines{};
};

}  // namespace stepscope
