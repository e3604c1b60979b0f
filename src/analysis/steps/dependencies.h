#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "accounting/timeline.h"

namespace stepscope::detail {

inline constexpr std::size_t kNoWork = std::numeric_limits<std::size_t>::max();

/// A host call that could not return until some device work had ended.
struct HostWait {
  std::int64_t released_ns = 0;
  std::size_t work = kNoWork;
};

struct Dependencies {
  /// For each piece of device work, the last to end of those that it had to follow. Always earlier
  /// in the list.
  std::vector<std::size_t> predecessors{};
  std::vector<HostWait> host_waits{};  ///< In order of release.
};

Dependencies find_dependencies(const Timeline& timeline);

}  // namespace stepscope::detail
