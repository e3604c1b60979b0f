// Takes the place of the CUPTI collector and NVTX in a build that found no CUDA Toolkit.

#include <stdexcept>

#include "capture/cupti/device_feed.h"
#include "capture/cupti/hand_over.h"
#include "capture/cupti/nvtx.h"

namespace stepscope::detail {

bool has_cupti_collector() {
  return false;
}

bool can_open_cuda_feed() {
  return false;
}

void require_cuda_device() {}

std::unique_ptr<DeviceFeed> open_cuda_feed() {
  throw std::runtime_error(
      "this stepscope was built without CUPTI's headers; rebuild it with the CUDA Toolkit "
      "installed, or use the kineto engine");
}

bool is_cuda_feed_open() {
  return false;
}

bool enter_operator(std::int64_t /*start_ns*/) {
  return false;
}

void leave_operator() {}

bool has_nvtx() {
  return false;
}

void push_nvtx_range(const char* /*name*/) {}

void pop_nvtx_range() {}

std::uint64_t start_nvtx_range(const char* /*name*/) {
  return 0;
}

void end_nvtx_range(std::uint64_t /*range*/) {}

}  // namespace stepscope::detail

void stepscope_hand_over_cupti() noexcept {}
