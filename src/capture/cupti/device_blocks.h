#pragma once

#include <vector>

#include "model/segment.h"

// The blocks that CUDA's caching allocator hands out and takes back. One watcher at a time.

namespace stepscope::detail {

/// False unless stepscope was built against a CUDA build of LibTorch, which has a device.
bool watch_device_blocks();
void stop_watching_device_blocks();

/// Only while recording is anything kept for `take_device_blocks`.
void record_device_blocks(bool recording);
std::vector<AllocationRecord> take_device_blocks();

}  // namespace stepscope::detail
