#pragma once

#include <vector>

#include "model/segment.h"

// The blocks that CUDA's caching allocator hands out and takes back. One watcher at a time.

namespace stepscope::detail {

/// False unless stepscope was built against a CUDA build of LibTorch, which has a device.
bool watch_device_blocks();
void stop_watching_device_blocks();

/// Makes a block that was allocated while nothing was recorded count in the totals from now on.
void follow_device_block(std::int64_t device, std::int64_t address, std::int64_t bytes);

/// Only while recording is anything kept for `take_device_blocks`.
void record_device_blocks(bool recording);
std::vector<AllocationRecord> take_device_blocks();

}  // namespace stepscope::detail
