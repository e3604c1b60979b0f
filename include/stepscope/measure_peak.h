#pragma once

#include <stepscope/export.h>
#include <stepscope/peak.h>

namespace stepscope {

/// Times matrix products and sums of float32 on the host, with LibTorch's present number of
/// threads. It takes about half a second and 200 MB, so call it before training.
STEPSCOPE_API Peak measure_peak();

}  // namespace stepscope
