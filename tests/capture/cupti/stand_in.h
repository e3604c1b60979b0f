#pragma once

#include <chrono>
#include <cstdint>

// A CUPTI and a driver, over a device with one stream on which kernels only take time. They keep to
// CUPTI's documented rules, and have these faults, which users of the real one have reported:
// - After the k-th registration of a clock, the first k - 1 kernels have impossible times.
// - Kernels stay on the wall clock if their context is older than a registered clock.
// - A graph's kernels go unreported once calls have been switched off and on.
// - Before CUDA 12.9, it crashes if it is refused a buffer.

namespace stand_in {

struct Counts {
  std::int64_t forced_flushes = 0;
  std::int64_t buffers_held = 0;
  std::int64_t enabled_kinds = 0;
  std::int64_t clocks_given = 0;
  std::int64_t records = 0;
  bool has_subscriber = false;
};

/// What becomes of the kernels that are launched from now on.
enum class Kernels : std::uint8_t { right, unreported, before_their_launch, in_future };

#pragma GCC visibility push(default)

/// Returns at once. `name` must stay where it is.
void launch(const char* name, std::chrono::nanoseconds time);
/// As when the device has no room to note a kernel's times.
void launch_untimed(const char* name);
void launch_in_vain();
/// Its launches run nothing.
void capture_graph(int kernels);
void launch_graph(const char* name, int kernels);
void synchronize();
void set_kernels(Kernels fate);
/// As if someone set the wall clock, which only CUPTI sees.
void move_wall_clock(std::chrono::nanoseconds change);
void set_version(std::uint32_t version);
Counts counts();

void set_device_count(int count);
/// As a program does when it first uses the device.
void start_cuda();
/// Calls of `cuInit` by others.
int driver_starts();

// For Python.
extern "C" void stand_in_start_cuda();
extern "C" void stand_in_launch(std::int64_t time_ns);
extern "C" int stand_in_driver_starts();
extern "C" int stand_in_enabled_kinds();

#pragma GCC visibility pop

}  // namespace stand_in
