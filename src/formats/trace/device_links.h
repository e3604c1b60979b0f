#pragma once

#include <vector>

#include "formats/trace/host_threads.h"

namespace stepscope::detail {

/// Takes the device events out of the tracks, and joins each to its host call by correlation.
DeviceActivity link_device_events(std::vector<RawTrack>& tracks,
                                  const std::vector<HostThread>& threads, KeyPool& keys);

}  // namespace stepscope::detail
