#include "model/device.h"

#include <algorithm>

#include "model/profile_data.h"

namespace stepscope::detail {

DeviceActivity device_activity_of(const Segments& segments) {
  DeviceActivity device;
  for (const auto& segment : segments) {
    if (segment->device_work) {
      device.work.insert(device.work.end(), segment->device_work->begin(),
                         segment->device_work->end());
    }
  }
  sort_device_work(device);
  return device;
}

void sort_device_work(DeviceActivity& device) {
  if (!std::ranges::is_sorted(device.work, {}, &DeviceWork::start_ns)) {
    std::ranges::stable_sort(device.work, {}, &DeviceWork::start_ns);
  }
}

}  // namespace stepscope::detail
