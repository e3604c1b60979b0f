#pragma once

#include <memory>
#include <vector>

#include "capture/recorder/key_registry.h"
#include "capture/recorder/sealer.h"
#include "model/device_records.h"

namespace stepscope::detail {

/// A cut's device records as events: runtime calls inside their operators, and work on streams.
struct DeviceEvents {
  /// For each of the cut's threads, in order of start. Their storage holds the work's keys too.
  std::vector<EventRun> calls{};
  std::vector<DeviceWork> work{};
  std::shared_ptr<const std::vector<HeldKey>> keys{};
};

/// Adds the devices' allocations to `cut`, and any thread that made calls but recorded no range.
DeviceEvents make_device_events(SealedCut& cut, DeviceRecords records, KeyRegistry& keys);

}  // namespace stepscope::detail
