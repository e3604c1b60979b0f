#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "model/frame.h"

// A C++ loop that an exception unwinds cannot see that exception. So the host allocator's latest
// failure is kept, for the loop's flight recorder to ask about.

namespace stepscope::detail {

struct HostRefusal {
  std::size_t bytes = 0;
  std::shared_ptr<const LazyCallSite> site{};
};

/// Call it on the thread that asked, before its stack unwinds.
void keep_refusal(std::size_t bytes) noexcept;
/// The latest one since the last call. With none, it only reads a flag.
std::optional<HostRefusal> take_refusal();

}  // namespace stepscope::detail
