#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <string>

#include "base/paths.h"
#include "model/segment.h"

namespace stepscope::detail {

extern std::atomic<std::uint32_t> forks_so_far;

/// Changes in a forked child. State made under another value belongs to the parent: its locks may
/// be held for ever and its threads are gone, so the child must leave it alone.
inline std::uint32_t fork_generation() {
  return forks_so_far.load(std::memory_order_relaxed);
}

/// 0 in a process that is no forked child.
std::int64_t time_since_fork_ns();

/// A deleter. A forked child has none of the object's threads to join.
inline constexpr auto delete_unless_inherited = [](const auto* object) {
  if (!object->is_inherited()) {
    delete object;
  }
};

/// A lock that is never held across a fork. Take no other lock under it.
std::mutex& fork_safe_mutex();

/// LibTorch puts a backtrace after it.
std::string first_line_of(const std::exception& error);

bool is_python_process();
std::int64_t current_thread_id();
ThreadInfo describe_thread(std::int64_t id, std::uint64_t torch_id);

}  // namespace stepscope::detail
