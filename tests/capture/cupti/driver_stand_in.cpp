#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "capture/cupti/stand_in.h"

namespace {
int device_count = 1;
}

void stand_in::set_device_count(int count) {
  device_count = count;
}

CUresult cuInit(unsigned int /*flags*/) {
  return device_count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int* count) {
  *count = device_count;
  return CUDA_SUCCESS;
}
