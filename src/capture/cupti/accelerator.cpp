#include "capture/cupti/accelerator.h"

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>

#include <algorithm>
#include <array>

namespace stepscope::detail {
namespace {

struct Kind {
  const char* name;
  c10::DeviceType type;
};

/// By `ProfilerActivity`.
constexpr auto kKinds = std::to_array<Kind>({
    {"CPU", c10::kCPU},
    {"CUDA", c10::kCUDA},
    {"XPU", c10::kXPU},
    {"MTIA", c10::kMTIA},
    {"HPU", c10::kHPU},
    {"PrivateUse1", c10::kPrivateUse1},
});

const Kind& kind_of(ProfilerActivity activity) {
  return kKinds.at(static_cast<std::size_t>(activity));
}

}  // namespace

std::optional<ProfilerActivity> device_in(const std::set<ProfilerActivity>& activities) {
  const auto device = activities.upper_bound(ProfilerActivity::cpu);
  return device != activities.end() ? std::optional(*device) : std::nullopt;
}

const char* name_of(ProfilerActivity activity) {
  return kind_of(activity).name;
}

bool libtorch_has_device(ProfilerActivity device) {
  // With no GPU, fake tensors install a CUDA backend that counts one device.
  return at::accelerator::getAccelerator(false) == kind_of(device).type &&
         at::accelerator::deviceCount() > 0 && (device != ProfilerActivity::cuda || at::hasCUDA());
}

bool synchronize_devices(ProfilerActivity device) {
  bool has_waited = false;
  // Waiting for one that is unused would make a context on it, which takes hundreds of megabytes.
  const auto is_used = [&](c10::DeviceIndex index) {
    try {
      return at::globalContext()
          .getAcceleratorHooksInterface(kind_of(device).type)
          .hasPrimaryContext(index);
    } catch (const c10::Error&) {  // A backend need not say.
      return index == at::accelerator::getDeviceIndex();
    }
  };
  for (c10::DeviceIndex index = 0; index < at::accelerator::deviceCount(); ++index) {
    if (is_used(index)) {
      at::accelerator::synchronizeDevice(index);
      has_waited = true;
    }
  }
  return has_waited;
}

std::int64_t peak_device_bytes() {
  std::int64_t peak = 0;
  try {
    const std::optional<c10::DeviceType> type = at::accelerator::getAccelerator(false);
    auto* allocator =
        type ? dynamic_cast<c10::DeviceAllocator*>(c10::GetAllocator(*type)) : nullptr;
    // Counting the devices would initialise the driver, so that comes second.
    if (allocator != nullptr && allocator->initialized()) {
      for (c10::DeviceIndex index = 0; index < at::accelerator::deviceCount(); ++index) {
        peak = std::max(peak, allocator->getDeviceStats(index).allocated_bytes.front().peak);
      }
    }
  } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch)
    // A backend need not have an allocator, or keep statistics.
  }
  return peak;
}

}  // namespace stepscope::detail
