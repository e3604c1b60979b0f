#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <unordered_set>
#include <utility>

#include "model/device_records.h"

namespace torch::autograd::profiler {
struct ProfilerResult;
}

namespace stepscope::detail {

/// What LibTorch's profiler saw of a device in one window.
struct KinetoDevice {
  DeviceRecords records{.complete_until_ns = DeviceRecords::kAllComplete};
  /// The start and correlation id of each host event that is no operator, but is listed like one.
  std::set<std::pair<std::int64_t, std::uint64_t>> not_operators{};
  std::unordered_set<std::string> names{};  ///< Of the records.
};

KinetoDevice read_device(const torch::autograd::profiler::ProfilerResult& result);

}  // namespace stepscope::detail
