#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "capture/stacks/native_walk.h"
#include "model/frame.h"
#include "model/roles.h"

namespace stepscope::detail {

/// What one native or Python frame is called.
struct FrameNames {
  /// Outermost first: a native function, and the user's calls that were inlined into it.
  std::vector<Frame> frames{};
  Phase phase = Phase::none;  ///< That a thread is in while it has this frame.
  bool is_native = false;
  bool starts_process = false;  ///< The frames before it were inherited from the parent.
};

/// It may read files, and takes `names_mutex`.
std::shared_ptr<const FrameNames> names_of(const NativeFrame& frame);

/// The processor time that went into reading symbols and debug information, which is done once.
std::int64_t symbol_reading_ns();

}  // namespace stepscope::detail
