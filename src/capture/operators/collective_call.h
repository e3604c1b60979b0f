#pragma once

#include <ATen/record_function.h>

#include <cstdint>
#include <vector>

#include "formats/collective_metadata.h"
#include "model/collective_words.h"

// NCCL's process group opens the range `record_param_comms` round each collective, and says there
// which group it is for. Both engines put that in the range's key.

namespace stepscope::detail {

/// For `add_collective`.
std::vector<std::int64_t> collective_words(const CollectiveMetadata& metadata);
/// The same, for a `record_param_comms` that is beginning on this thread.
std::vector<std::int64_t> collective_words(const at::RecordFunction& function);

/// After the call's inputs.
[[gnu::always_inline]] inline void add_collective_of(auto& key,
                                                     const at::RecordFunction& function) {
  if (function.isNcclMeta()) [[unlikely]] {
    add_collective(key, collective_words(function));
  }
}

}  // namespace stepscope::detail
