#pragma once

#include <stepscope/export.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/live_lock.h"

// What ties a profiler to the `stepscope run` that injected it.

namespace stepscope::detail {

struct RunCommand {
  std::string id{};
  /// The first that has room gets a copy of each summary, so that the command can print its table
  /// whatever happens to the run folder.
  std::vector<std::filesystem::path> scratch_folders{};
  bool has_requests = false;
  /// Called ten times a second, with no lock of the profiler's held. `is_ending` says that the
  /// process is about to get a signal that may end it.
  void (*on_tick)(bool is_ending) = nullptr;
  /// Called likewise when the logs are full, and what began before this time is about to be cut.
  void (*before_cut)(std::int64_t until_ns) = nullptr;
};

/// The command's side: has every profiler save its summary now, and waits a few seconds at most.
void ask_profilers_to_save(const RunCommand& command);

/// A profiler's side. It holds a lock until it has saved, which the kernel also frees if it dies.
class STEPSCOPE_API SaveRequests {
 public:
  SaveRequests(const RunCommand& command, const std::string& worker);

  /// True from when the command asks until `answer`. Call it several times a second.
  [[nodiscard]] bool is_asked();
  void answer() { unsaved_.reset(); }

 private:
  void lock();

  std::filesystem::path request_;
  std::filesystem::path lock_path_;
  std::optional<LiveLock> unsaved_;
};

}  // namespace stepscope::detail
