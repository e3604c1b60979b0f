#pragma once

#include "capture/injected/entry_points.h"

namespace stepscope::injected {

struct ProfilerLibrary {
  decltype(&stepscope_injected_start) start;
  decltype(&stepscope_injected_begin_update) begin_update;
  decltype(&stepscope_injected_end_update) end_update;
};

/// Loads libstepscope.so at the first call. Null, with a message, if it cannot work with the
/// LibTorch of this process.
const ProfilerLibrary* profiler_library();

}  // namespace stepscope::injected
