#pragma once

#include <cstdint>
#include <string>
#include <unordered_set>

#include "model/device_records.h"

namespace torch::autograd::profiler {
struct ProfilerResult;
}

namespace stepscope::detail {

/// What LibTorch's profiler saw of a device in one window.
struct KinetoDevice {
  /// Its calls are in the order in which they were made.
  DeviceRecords records{.complete_until_ns = DeviceRecords::kAllComplete};
  std::int64_t first_mark_ns = INT64_MAX;
  std::unordered_set<std::string> names{};  ///< Of the records.

  /// Removes the calls that came before the window's first mark, and the work that they launched.
  void remove_warm_up();
};

KinetoDevice read_device(const torch::autograd::profiler::ProfilerResult& result);

}  // namespace stepscope::detail
