#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <atomic>
#include <cstdio>
#include <thread>

#include "capture/cupti/stand_in.h"

namespace {
std::atomic<int> device_count = 1;
std::atomic<int> starts = 0;
std::atomic<bool> has_context = false;
}  // namespace

void stand_in::set_device_count(int count) {
  device_count = count;
}

void stand_in::start_cuda() {
  std::this_thread::sleep_for(std::chrono::milliseconds(5));  // A real one takes far longer.
  has_context = true;
}

int stand_in::driver_starts() {
  return starts;
}

void stand_in::stand_in_start_cuda() {
  start_cuda();
}

int stand_in::stand_in_driver_starts() {
  return driver_starts();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

CUresult cuInit(unsigned int /*flags*/) {
  ++starts;
  return device_count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int* count) {
  *count = device_count;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  if (starts == 0 && !has_context) {
    return CUDA_ERROR_NOT_INITIALIZED;
  }
  *device = ordinal;
  return ordinal < device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice /*device*/, unsigned* flags, int* is_active) {
  *flags = 0;
  *is_active = has_context ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::snprintf(name, static_cast<std::size_t>(size), "A stand-in's GPU");
  return CUDA_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
