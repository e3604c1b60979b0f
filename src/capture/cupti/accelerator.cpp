#include "capture/cupti/accelerator.h"

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/csrc/autograd/profiler_kineto.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "base/used_gpu.h"
#include "capture/cupti/device_feed.h"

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

/// The kind of device that LibTorch has a backend for. LibTorch's own answers would initialise the
/// driver, or settle for good that there is no backend though the program may yet load one.
std::optional<ProfilerActivity> built_device() {
  // Fake tensors install a backend with no allocator, and asking for that throws.
  static constinit std::array<std::atomic<bool>, kKinds.size()> lacks_allocator{};
  for (std::size_t kind = 1; kind < kKinds.size(); ++kind) {
    try {
      const c10::DeviceType type = kKinds.at(kind).type;
      if (c10::impl::hasDeviceGuardImpl(type) && !lacks_allocator.at(kind) &&
          c10::GetAllocator(type) != nullptr) {
        return static_cast<ProfilerActivity>(kind);
      }
    } catch (const c10::Error&) {
      lacks_allocator.at(kind) = true;
    }
  }
  return std::nullopt;
}

/// Null until the program has set the device up.
c10::DeviceAllocator* used_allocator() {
  const std::optional<ProfilerActivity> device = built_device();
  auto* allocator =
      device ? dynamic_cast<c10::DeviceAllocator*>(c10::GetAllocator(kind_of(*device).type))
             : nullptr;
  return allocator != nullptr && allocator->initialized() ? allocator : nullptr;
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

std::optional<ProfilerActivity> used_device() {
  return used_allocator() != nullptr ? built_device() : std::nullopt;
}

bool may_use_device() {
  static const bool had_driver = is_cuda_driver_loaded();
  return had_driver || built_device();
}

bool uses_device() {
  return built_device() ? used_device().has_value()
                        : may_use_device() && !name_of_used_gpu().empty();
}

bool has_collector_for(ProfilerActivity device) {
  return device == ProfilerActivity::cuda && has_cupti_collector() && !at::Context::hasROCM();
}

bool libtorch_profiler_is_running() {
  return torch::profiler::impl::profilerEnabled() ||
         torch::autograd::profiler::isProfilerEnabledInMainThread();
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
    if (c10::DeviceAllocator* allocator = used_allocator()) {
      for (c10::DeviceIndex index = 0; index < at::accelerator::deviceCount(); ++index) {
        peak = std::max(peak, allocator->getDeviceStats(index).allocated_bytes.front().peak);
      }
    }
  } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch)
    // A backend need not keep statistics.
  }
  return peak;
}

}  // namespace stepscope::detail
