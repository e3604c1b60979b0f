#pragma once

#include <stepscope/export.h>
#include <stepscope/location.h>
#include <stepscope/memory.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/memory_use.h"

// Knows an out-of-memory error by its message, and words its incident.

namespace stepscope::detail {

inline constexpr std::string_view kAllocatorRefusal = "DefaultCPUAllocator: can't allocate memory";

/// `error` is an exception's whole message. One of Python's starts with its type.
STEPSCOPE_API bool says_out_of_memory(std::string_view error);
/// For such an error: whether it was a device's memory that ran out.
STEPSCOPE_API bool is_of_device(std::string_view error);

/// What a running profiler knows.
struct SessionMemory {
  std::optional<MemoryUse> host{};
  std::vector<HeldMemory> of_models{};
};

struct OutOfMemory {
  std::string error{};
  std::string when{};  ///< As in "in step 12".
  std::optional<Location> location{};
  SessionMemory profiled{};
  /// As `MemoryFailure::tensors`.
  std::string python_tensors{};
  std::int64_t process_bytes = 0;  ///< Resident. 0 if unknown.
};

STEPSCOPE_API std::string out_of_memory_cause(const OutOfMemory& failure);

}  // namespace stepscope::detail
