#pragma once

#include <chrono>
#include <cstdint>

// A CUPTI and a driver that keep to CUPTI's documented rules, over a device with one stream on
// which kernels only take time.

namespace stand_in {

struct Counts {
  std::int64_t forced_flushes = 0;
  std::int64_t buffers_held = 0;
  std::int64_t enabled_kinds = 0;
  std::int64_t clocks_given = 0;
  bool has_subscriber = false;
};

#pragma GCC visibility push(default)

/// Returns at once. `name` must stay where it is.
void launch(const char* name, std::chrono::nanoseconds time);
/// As when the device has no room to note a kernel's times.
void launch_untimed(const char* name);
void capture_graph();
void synchronize();
void set_device_count(int count);
Counts counts();

#pragma GCC visibility pop

}  // namespace stand_in
