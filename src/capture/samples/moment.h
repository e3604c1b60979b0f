#pragma once

#include <atomic>
#include <cstdint>

#include "capture/samples/thread_labels.h"

namespace stepscope::detail {

/// Where the training loop is. It fits one word, so that a signal handler can read it.
struct Moment {
  std::uint32_t step = 0;  ///< Counted from the profiler's first.
  Label phase = 0;         ///< The innermost that the loop has marked.
  bool in_step = false;
  bool is_recorded : 1 = false;
  bool in_validation : 1 = false;
  bool has_requests : 1 = false;  ///< So there is no loop, and no thread is the loop's.
  std::uint8_t unused : 5 = 0;
};
static_assert(std::atomic<Moment>::is_always_lock_free);

/// One sampler runs in a process at a time, and writes this.
inline constinit std::atomic<Moment> current_moment{};

}  // namespace stepscope::detail
