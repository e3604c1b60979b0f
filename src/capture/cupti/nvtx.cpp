#include "capture/cupti/nvtx.h"

#include <nvtx3/nvToolsExt.h>

namespace stepscope::detail {

bool has_nvtx() {
  return true;
}

void push_nvtx_range(const char* name) {
  nvtxRangePushA(name);
}

void pop_nvtx_range() {
  nvtxRangePop();
}

std::uint64_t start_nvtx_range(const char* name) {
  return nvtxRangeStartA(name);
}

void end_nvtx_range(std::uint64_t range) {
  nvtxRangeEnd(range);
}

}  // namespace stepscope::detail
