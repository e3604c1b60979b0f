#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "capture/stacks/unwind_rule.h"

// What /proc says of this process's threads. No file stays open, since a program may close
// descriptors that it did not open.

namespace stepscope::detail {

std::vector<pid_t> list_threads();
std::size_t count_threads();
/// All but our own.
std::vector<pid_t> list_program_threads();

struct ThreadStatus {
  std::string name{};
  std::uint64_t blocked_signals = 0;

  [[nodiscard]] bool blocks(int signal) const {
    return ((blocked_signals >> static_cast<unsigned>(signal - 1)) & 1U) != 0;
  }
};
ThreadStatus status_of_thread(pid_t thread);

/// Where it waits. None if it is running, or is ready to run.
std::optional<Registers> waiting_place_of(pid_t thread);
/// It waits for something from outside the process: a connection, input, a signal or a child.
bool waits_for_outside(pid_t thread);

struct ThreadBytes {
  std::int64_t read = 0;
  std::int64_t written = 0;
};

/// What it has passed through system calls.
ThreadBytes bytes_of_thread(pid_t thread);

/// Some sandboxes do not say where.
bool can_see_waiting_threads();

/// For how long in all it has been ready to run, and had no processor. 0 if that is not known.
std::int64_t queued_ns_of_thread(pid_t thread);

}  // namespace stepscope::detail
