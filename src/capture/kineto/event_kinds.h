#pragma once

#include <c10/core/DeviceType.h>

#include <cstdint>

namespace stepscope::detail {

/// What an event of LibTorch's profiler is to us.
enum class KinetoKind : std::uint8_t { range, runtime_call, kernel, copy, fill, other };

/// `activity_type` is a `libkineto::ActivityType`, whose header not every LibTorch ships. The
/// numbers below are the same in every release that we support; higher ones have moved.
constexpr KinetoKind kind_of_activity(int activity_type, c10::DeviceType device) {
  switch (activity_type) {
    case 0:  // CPU_OP
    case 1:  // USER_ANNOTATION
      return KinetoKind::range;
    case 3:  // GPU_MEMCPY
      return KinetoKind::copy;
    case 4:  // GPU_MEMSET
      return KinetoKind::fill;
    case 5:   // CONCURRENT_KERNEL
    case 13:  // MTIA_CCP_EVENTS
      return KinetoKind::kernel;
    case 6:   // EXTERNAL_CORRELATION
    case 9:   // CPU_INSTANT_EVENT: an allocation
    case 10:  // PYTHON_FUNCTION
    case 11:  // OVERHEAD: CUPTI's own, such as "Activity Buffer Request"
    case 16:  // CUDA_EVENT
      return KinetoKind::other;
    default:
      break;
  }
  if (device == c10::DeviceType::CPU) {
    return KinetoKind::runtime_call;
  }
  // Annotations, synchronisations and counters are shown on a device too, but are not its work.
  return device == c10::DeviceType::HPU ? KinetoKind::kernel : KinetoKind::other;
}

}  // namespace stepscope::detail
