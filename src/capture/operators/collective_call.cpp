#include "capture/operators/collective_call.h"

#include <c10/util/ThreadLocalDebugInfo.h>
#include <torch/csrc/profiler/util.h>

namespace stepscope::detail {

std::vector<std::int64_t> collective_words(const CollectiveMetadata& metadata) {
  return encode_collective(collective_in(metadata).get());
}

std::vector<std::int64_t> collective_words(const at::RecordFunction& function) {
  // A user's range may have the same name, and LibTorch would warn of each one.
  if (c10::ThreadLocalDebugInfo::get(c10::DebugInfoKind::PARAM_COMMS_INFO) == nullptr) {
    return {};
  }
  return collective_words(torch::profiler::impl::saveNcclMeta(function));
}

}  // namespace stepscope::detail
