#pragma once

#include <string>
#include <string_view>

#include "profile/key.h"

// What analyses can tell only from a name.

namespace stepscope::detail {

/// The host waits for a batch.
bool is_data_wait(const Key& key);
bool is_backward_node(const Key& key);
bool is_optimizer_range(const Key& key);
bool is_collective_range(const Key& key);
/// A runtime call that waits for the device.
bool is_blocking_call(const Key& key);

bool is_collective_kernel_name(std::string_view name);
bool is_tensor_core_kernel_name(std::string_view name);

/// "HtoD", "DtoH", "DtoD", "HtoH", "PtoP" and so on, "fill", or "unknown".
std::string copy_direction(const Key& key);

}  // namespace stepscope::detail
