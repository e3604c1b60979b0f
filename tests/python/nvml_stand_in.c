/* Two made-up GPUs behind NVML's functions. It also compiles with `-include nvml.h`, which holds
   these signatures and layouts to the real ones. */

#include <stdlib.h>

#ifndef NVML_API_VERSION
typedef int nvmlReturn_t;
typedef int nvmlTemperatureSensors_t;
typedef void* nvmlDevice_t;
typedef struct {
  unsigned gpu, memory;
} nvmlUtilization_t;
typedef struct {
  unsigned long long total, free, used;
} nvmlMemory_t;
enum { NVML_SUCCESS = 0, NVML_ERROR_NOT_SUPPORTED = 3, NVML_TEMPERATURE_GPU = 0 };
#endif

static unsigned numbers[] = {0, 1};

static unsigned number_of(nvmlDevice_t device) {
  return *(unsigned*)device;
}

nvmlReturn_t nvmlInit_v2(void) {
  return atoi(getenv("NVML_STATUS"));
}

nvmlReturn_t nvmlShutdown(void) {
  return NVML_SUCCESS;
}

const char* nvmlErrorString(nvmlReturn_t status) {
  return status == 18 ? "Driver/library version mismatch" : "another error";
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 2;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  *device = (nvmlDevice_t)&numbers[index];
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* use) {
  *use = (nvmlUtilization_t){.gpu = 70 + number_of(device), .memory = 5};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  *memory = (nvmlMemory_t){.total = 80ULL << 30, .free = 60ULL << 30, .used = 20ULL << 30};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* milliwatts) {
  *milliwatts = 350500;
  return number_of(device) == 0 ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned* degrees) {
  *degrees = 61;
  return sensor == NVML_TEMPERATURE_GPU ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}
