/* The calls of CUDA's driver that name a GPU. The process uses the second of two. */

#include <stdio.h>

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return ordinal < 2 ? 0 : 101;
}

int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* is_active) {
  *flags = 0;
  *is_active = device == 1;
  return 0;
}

int cuDeviceGetName(char* name, int size, int device) {
  snprintf(name, size, "%s", device == 1 ? "NVIDIA H100 80GB HBM3" : "Tesla T4");
  return 0;
}
