#pragma once

#include <stepscope/export.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/frame.h"
#include "model/profile_data.h"

// What a flight recorder knows of its process: how far it has come, where it is, and how it ended.

namespace stepscope::detail {

/// The user's line in a stack, and what that line was calling.
struct StackPlace {
  std::optional<Location> line{};
  std::string callee{};
  bool is_users = false;  ///< The line is in the user's own code, and not in a library's.
};

/// `frames` has the outermost first.
STEPSCOPE_API StackPlace place_of(const std::vector<Frame>& frames);

struct ThreadStack {
  std::int64_t id = 0;
  std::string name{};
  bool is_loop = false;
  bool is_running = false;      ///< Otherwise it was waiting.
  std::vector<Frame> frames{};  ///< Outermost first.
};

struct EnteredCollective {
  std::int64_t number = 0;  ///< Counted from 1 within its group.
  std::string name{};
  std::int64_t step = 0;      ///< -1 before the first step.
  std::int64_t elements = 0;  ///< 0 unless every rank must give the same number.
};

/// One rank's part in a process group. The sends from one rank to another are a group too.
struct GroupLog {
  std::string name{};
  std::int64_t size = 0;
  std::vector<std::int64_t> ranks{};  ///< Empty if they are all of the job's, or are not known.
  std::int64_t entered = 0;
  std::vector<EnteredCollective> recent{};  ///< In order.
};

/// What a process does that is no part of a step's own time.
enum class Aside : std::uint8_t { none, between_steps, validation, checkpoint, compilation };

inline constexpr auto kAsideNames = std::to_array<std::string_view>(
    {"", "between steps", "validation", "checkpoint", "compilation"});

struct Stall {
  // Unix time.
  std::int64_t since_ns = 0;
  std::int64_t noticed_ns = 0;
  std::int64_t norm_ns = 0;  ///< A usual step's time. 0 before the first.
  Aside aside = Aside::none;
  bool is_stopped = false;  ///< None of its threads run, as after SIGSTOP.
};

enum class Fate : std::uint8_t {
  running,
  finished,
  failed,   ///< It ended with an error: an exception, or a failure status.
  died,     ///< It ended without its exit handlers.
  unknown,  ///< Another host sent its status, and nothing keeps that up to date any more.
};

inline constexpr auto kFateNames =
    std::to_array<std::string_view>({"running", "finished", "failed", "died", "unknown"});

struct WorkerStatus {
  std::string worker{};
  RunInfo run{};  ///< Its `start_ns` is in Unix time.
  Fate fate = Fate::running;
  std::int64_t as_of_ns = 0;  ///< Unix time. For a process that has ended, when it did.
  std::int64_t step = -1;     ///< The open step or else the next, and -1 before the first.
  bool in_step = false;
  std::optional<Stall> stall{};
  std::string error{};               ///< The exception that it failed with.
  std::optional<int> wait_status{};  ///< As `waitpid` gave it.
  std::vector<ThreadStack> threads{};
  bool has_only_a_sample = false;  ///< `threads` has the last sample of the loop's thread.
  std::vector<GroupLog> groups{};

  /// Null if that thread's stack is not known.
  [[nodiscard]] STEPSCOPE_API const ThreadStack* loop_thread() const;
  /// Of the loop's thread.
  [[nodiscard]] STEPSCOPE_API StackPlace place() const;
};

using WorkerStatuses = std::vector<WorkerStatus>;

}  // namespace stepscope::detail
