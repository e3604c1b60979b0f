#pragma once

#include <stepscope/incident.h>

#include <cstddef>
#include <exception>
#include <optional>
#include <string>

#include "model/frame.h"

// Gathers what is known when a program runs out of memory.

namespace stepscope::detail {

/// None unless it is an out-of-memory error. `exception` is null for one that is unwinding the
/// stack, which is taken for one if the host allocator has just failed.
std::optional<MemoryFailure> memory_failure_in(const std::exception_ptr& exception);
/// For the host allocator's failure, with the line of `site`.
MemoryFailure failure_of_allocator(std::size_t bytes, const LazyCallSite& site);

struct IncidentCause {
  std::string cause{};
  std::optional<Location> location{};
};

/// It asks the running profiler, if there is one. A failure with no location gets one from its
/// traceback, or from the backtrace that ends LibTorch's messages.
IncidentCause explain_memory_failure(const MemoryFailure& failure, std::string when);

}  // namespace stepscope::detail
