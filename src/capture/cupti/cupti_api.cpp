#include "capture/cupti/cupti_api.h"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

#include "capture/cupti/device_feed.h"

namespace stepscope::detail {
namespace {

constexpr int kCudaMajor = CUDA_VERSION / 1000;

std::string cupti_name(int major) {
  return "libcupti.so." + std::to_string(major);
}

void* if_loaded(int major) {
  return ::dlopen(cupti_name(major).c_str(), RTLD_NOW | RTLD_NOLOAD);
}

/// Records are laid out by release, and only within a major one do they keep their fields' places.
void* open_cupti() {
  if (void* loaded = if_loaded(kCudaMajor)) {
    return loaded;
  }
  for (const int other : {kCudaMajor - 1, kCudaMajor + 1, kCudaMajor + 2}) {
    if (if_loaded(other) != nullptr) {
      throw std::runtime_error("the program uses " + cupti_name(other) +
                               ", and stepscope was built for " + cupti_name(kCudaMajor) +
                               "; rebuild it with that CUDA Toolkit, or use the kineto engine");
    }
  }
  for (const std::string& folder : {std::string(), std::string(STEPSCOPE_CUPTI_FOLDER "/")}) {
    if (void* library = ::dlopen((folder + cupti_name(kCudaMajor)).c_str(), RTLD_NOW)) {
      return library;
    }
  }
  throw std::runtime_error(cupti_name(kCudaMajor) +
                           " cannot be loaded; add its folder to LD_LIBRARY_PATH");
}

template <class Function>
void find(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(::dlsym(library, name));
  if (function == nullptr) {
    throw std::runtime_error(std::string("the installed CUDA has no ") + name);
  }
}

}  // namespace

void CuptiApi::check(CUptiResult result, const char* call) const {
  if (result == CUPTI_SUCCESS) {
    return;
  }
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw std::runtime_error(kCuptiIsTaken);
  }
  const char* text = nullptr;
  result_string(result, &text);
  throw std::runtime_error(std::string(call) + " failed with " +
                           (text != nullptr ? text : std::to_string(result)));
}

void require_cuda_device() {
  void* driver = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) {
    throw std::runtime_error("this machine has no NVIDIA driver (libcuda.so.1)");
  }
  decltype(&cuInit) initialize = nullptr;
  decltype(&cuDeviceGetCount) count_devices = nullptr;
  find(driver, "cuInit", initialize);
  find(driver, "cuDeviceGetCount", count_devices);
  const CUresult result = initialize(0);
  if (result != CUDA_SUCCESS && result != CUDA_ERROR_NO_DEVICE) {
    throw std::runtime_error("the NVIDIA driver did not start (error " + std::to_string(result) +
                             ")");
  }
  if (int devices = 0; count_devices(&devices) != CUDA_SUCCESS || devices == 0) {
    throw std::runtime_error("no CUDA device is visible");
  }
}

CuptiApi load_cupti() {
  void* library = open_cupti();
  CuptiApi api;
  find(library, "cuptiGetVersion", api.version);
  find(library, "cuptiGetResultString", api.result_string);
  find(library, "cuptiGetCallbackName", api.callback_name);
  find(library, "cuptiSubscribe", api.subscribe);
  find(library, "cuptiUnsubscribe", api.unsubscribe);
  find(library, "cuptiGetThreadIdType", api.get_thread_id_type);
  find(library, "cuptiSetThreadIdType", api.set_thread_id_type);
  find(library, "cuptiGetTimestamp", api.timestamp);
  find(library, "cuptiActivityRegisterCallbacks", api.set_buffer_callbacks);
  find(library, "cuptiActivityEnable", api.enable);
  find(library, "cuptiActivityDisable", api.disable);
  find(library, "cuptiActivityFlushAll", api.flush);
  find(library, "cuptiActivityGetNextRecord", api.next_record);
  find(library, "cuptiActivityGetNumDroppedRecords", api.dropped_records);
  find(library, "cuptiActivityPushExternalCorrelationId", api.push_external_id);
  find(library, "cuptiActivityPopExternalCorrelationId", api.pop_external_id);
  api.enable_runtime_call = reinterpret_cast<decltype(api.enable_runtime_call)>(
      ::dlsym(library, "cuptiActivityEnableRuntimeApi"));
  api.enable_driver_call = reinterpret_cast<decltype(api.enable_driver_call)>(
      ::dlsym(library, "cuptiActivityEnableDriverApi"));
  return api;
}

}  // namespace stepscope::detail
