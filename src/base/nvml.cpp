#include "base/nvml.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdint>

namespace stepscope::detail {
namespace {

// As in nvml.h. NVML gives a changed layout a new function name.
constexpr int kSuccess = 0;
constexpr int kDriverNotLoaded = 9;
constexpr int kFunctionNotFound = 13;
constexpr int kDieSensor = 0;

struct Utilization {
  unsigned kernels_percent = 0;
  unsigned memory_percent = 0;
};

struct Memory {
  std::uint64_t total = 0;
  std::uint64_t free = 0;
  std::uint64_t used = 0;
};

}  // namespace

template <class... Arguments>
int Nvml::call(const char* function, Arguments... arguments) const {
  const auto address = reinterpret_cast<int (*)(Arguments...)>(::dlsym(library_, function));
  return address != nullptr ? address(arguments...) : kFunctionNotFound;
}

// Never closed: LibTorch may share it, and it leaves threads behind.
Nvml::Nvml() : library_(::dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL)) {
  if (library_ == nullptr) {
    return;
  }
  unsigned count = 0;
  int status = call("nvmlInit_v2");
  if (status == kSuccess) {
    process_ = ::getpid();
    status = call("nvmlDeviceGetCount_v2", &count);
  }
  if (status != kSuccess && status != kDriverNotLoaded) {
    const auto describe =
        reinterpret_cast<const char* (*)(int)>(::dlsym(library_, "nvmlErrorString"));
    error_ = describe != nullptr ? describe(status) : "error " + std::to_string(status);
  }
  for (unsigned index = 0; index < count; ++index) {
    // A container may be allowed only some of them.
    if (void* device = nullptr; call("nvmlDeviceGetHandleByIndex_v2", index, &device) == kSuccess) {
      devices_[index] = device;
    }
  }
}

Nvml::~Nvml() {
  if (process_ == ::getpid()) {
    call("nvmlShutdown");  // It counts its users.
  }
}

void Nvml::add_figures(std::map<std::string, double>& figures) const {
  for (const auto& [index, device] : devices_) {
    const std::string gpu = "gpu" + std::to_string(index) + '_';
    if (Utilization use; call("nvmlDeviceGetUtilizationRates", device, &use) == kSuccess) {
      figures[gpu + "percent"] = use.kernels_percent;
    }
    if (Memory memory;
        call("nvmlDeviceGetMemoryInfo", device, &memory) == kSuccess && memory.total > 0) {
      const auto used = static_cast<double>(memory.used);
      figures[gpu + "memory_bytes"] = used;
      figures[gpu + "memory_percent"] = 100 * used / static_cast<double>(memory.total);
    }
    if (unsigned milliwatts = 0; call("nvmlDeviceGetPowerUsage", device, &milliwatts) == kSuccess) {
      figures[gpu + "watts"] = milliwatts / 1000.0;
    }
    if (unsigned degrees = 0;
        call("nvmlDeviceGetTemperature", device, kDieSensor, &degrees) == kSuccess) {
      figures[gpu + "celsius"] = degrees;
    }
  }
}

}  // namespace stepscope::detail
