#include "base/used_gpu.h"

#include <dlfcn.h>

#include <array>
#include <memory>

namespace stepscope::detail {
namespace {

std::unique_ptr<void, int (*)(void*)> loaded_driver() {
  return {::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), ::dlclose};
}

}  // namespace

bool is_cuda_driver_loaded() {
  return loaded_driver() != nullptr;
}

std::string name_of_used_gpu() {
  const auto driver = loaded_driver();
  // Each call fails if the program has not initialised the driver.
  const auto call = [&]<class... Arguments>(const char* function, Arguments... arguments) {
    const auto address = reinterpret_cast<int (*)(Arguments...)>(::dlsym(driver.get(), function));
    return address != nullptr && address(arguments...) == 0;
  };
  for (int ordinal = 0, device = 0; driver && call("cuDeviceGet", &device, ordinal); ++ordinal) {
    unsigned flags = 0;
    int is_active = 0;
    std::array<char, 256> name{};
    if (call("cuDevicePrimaryCtxGetState", device, &flags, &is_active) && is_active != 0 &&
        call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device)) {
      return name.data();
    }
  }
  return {};
}

}  // namespace stepscope::detail
