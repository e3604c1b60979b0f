#pragma once

#include <cstdint>
#include <string>

// A PrivateUse1 backend that computes on the CPU, and a tracer that tells the real Kineto of its
// made-up kernels. The tracer behaves as Kineto's own does with CUPTI, faults included.

namespace test {

/// How long each kernel, copy and fill takes, unless a test says otherwise.
inline constexpr double kWorkUs = 1;

enum class DeviceWork : std::uint8_t { kernel, copy, fill };

/// A runtime call on this thread, and the work that it launches. Each operator on the device
/// launches one kernel, named like "addmm_kernel".
void launch(DeviceWork kind, const std::string& name);
/// One runtime call that launches many kernels, named "graph_kernel".
void launch_graph(int kernels);
void synchronize();

/// What tests set, and what they count. Use it only while no other thread launches work.
struct TracerState {
  /// Each window loses this many of its first kernels, and then one more than the window before.
  std::int64_t spoiled_kernels = 0;
  /// A window takes no more records than this.
  std::int64_t room = INT64_MAX;
  std::int64_t work_ns = static_cast<std::int64_t>(kWorkUs * 1000);
  /// Added to the times of all records.
  std::int64_t clock_error_ns = 0;
  /// Whether LibTorch's allocator says that the program has set the device up.
  bool is_device_started = false;

  std::int64_t windows = 0;  ///< Those that asked for the device.
  bool is_tracing = false;
  std::int64_t fill_kernels = 0;
};
TracerState& tracer();

/// Starts afresh, and has stepscope forget what earlier windows lost.
void reset_tracer();

}  // namespace test
