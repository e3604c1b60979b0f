#pragma once

#include <stepscope/export.h>

/// Ends the collector's recording, if there is one, and leaves CUPTI with none of our buffers. For
/// just before LibTorch's profiler starts, which would lose the records that went into those.
extern "C" STEPSCOPE_API void stepscope_hand_over_cupti() noexcept;
