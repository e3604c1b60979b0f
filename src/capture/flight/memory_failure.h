#pragma once

#include <stepscope/incident.h>

#include <exception>
#include <optional>
#include <string>

// Gathers what is known when a program runs out of memory.

namespace stepscope::detail {

/// The exception's whole message, if it is an out-of-memory error.
std::optional<std::string> out_of_memory_error(const std::exception_ptr& exception);

/// The user's line on the calling thread's stack.
std::optional<Location> own_line();

struct IncidentCause {
  std::string cause{};
  std::optional<Location> location{};
};

/// It asks the running profiler, if there is one. Without `line`, it looks in the failure's
/// traceback, and then in the backtrace that ends LibTorch's messages.
IncidentCause explain_memory_failure(const MemoryFailure& failure, std::string when,
                                     std::optional<Location> line = {});

}  // namespace stepscope::detail
