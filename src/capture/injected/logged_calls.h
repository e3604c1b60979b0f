#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "capture/recorder/thread_log.h"

// What the operators that a thread has just logged say of where a step or a fetch begins and ends.

namespace stepscope::injected {

/// An outermost operator, a user's range or a phase.
struct LoggedCall {
  std::uint64_t name = 0;  ///< A hash. It leaves out digits, which may count iterations.
  detail::Interval time{};
  std::int64_t sequence = -1;
  bool is_operator = false;
  bool is_of_model = false;
};

using LoggedCalls = std::vector<LoggedCall>;

/// Those that began in `window`.
LoggedCalls calls_in(detail::ThreadLog& thread, detail::Interval window,
                     std::size_t most = SIZE_MAX);

/// The lowest sequence number among the autograd nodes that ran in `window`, on any thread.
std::optional<std::int64_t> first_node_run(std::span<const std::shared_ptr<detail::ThreadLog>> logs,
                                           detail::Interval window);

/// How many of `calls` came before the one that made `node`. All of them if none had gradients on.
std::size_t calls_before_node(const LoggedCalls& calls, std::optional<std::int64_t> node);

/// Of the first call since then that is seen to have made an autograd node.
std::optional<std::int64_t> start_of_forward(detail::ThreadLog& thread, std::int64_t since_ns);

/// For a callback that runs after the profiler's: when that saw the range begin. A span must start
/// no later to enclose it. `thread` may be null.
std::int64_t start_of_new_range(detail::ThreadLog* thread, std::int64_t now_ns);

/// How many calls of each list.
struct CommonEnding {
  std::size_t in_first = 0;
  std::size_t in_second = 0;
};

/// The calls that both lists end in. From `lazy_since_ns` on, the first may have others among them,
/// as when a model makes its buffers on first use.
CommonEnding common_ending(std::span<const LoggedCall> first, std::span<const LoggedCall> second,
                           std::int64_t lazy_since_ns);

/// Where those of `usual` end that the thread has run again from `window`'s start on.
std::int64_t end_of_repeat(detail::ThreadLog& thread, detail::Interval window,
                           const LoggedCalls& usual);

/// Where a C++ loader that began to read a batch at `window`'s start had made it.
std::int64_t end_of_batch(detail::ThreadLog& thread, detail::Interval window);

}  // namespace stepscope::injected
