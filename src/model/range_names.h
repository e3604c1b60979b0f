#pragma once

#include <string>
#include <string_view>

#include "model/key.h"

// What analyses can tell only from a name.

namespace stepscope::detail {

/// The host waits for a batch.
bool is_data_wait(const Key& key);
bool is_collective_range(const Key& key);
/// A runtime call that waits for the device.
bool is_blocking_call(const Key& key);
/// A runtime call that starts a kernel or a graph.
bool is_launch_call(const Key& key);
/// The same, by the call's name.
bool names_launch(std::string_view call);
/// An operator that needs values from its tensor, and so waits if that is on a device.
bool reads_from_device(std::string_view op);

/// For a collective's name without its backend, as in "recv".
bool is_point_to_point(std::string_view collective);
/// NCCL's range does not last as long as its transfer.
bool only_queues_a_kernel(const Key& range);
/// Whether the operator is a matrix product or a convolution.
bool can_use_tensor_cores(std::string_view op);

bool is_collective_kernel_name(std::string_view name);
bool is_tensor_core_kernel_name(std::string_view name);

/// "HtoD", "DtoH", "DtoD", "HtoH", "PtoP" and so on, "fill", or "unknown".
std::string copy_direction(const Key& key);

}  // namespace stepscope::detail
