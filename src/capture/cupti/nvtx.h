#pragma once

#include <cstdint>

// Ranges for Nsight Systems. Unless it has started the program, they cost a few nanoseconds.

namespace stepscope::detail {

/// False if the build found no CUDA Toolkit. The rest then does nothing.
bool has_nvtx();

/// These nest on one thread.
void push_nvtx_range(const char* name);
void pop_nvtx_range();

/// These may overlap, and end on another thread.
std::uint64_t start_nvtx_range(const char* name);
void end_nvtx_range(std::uint64_t range);

}  // namespace stepscope::detail
