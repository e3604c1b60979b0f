#pragma once

#include <optional>
#include <vector>

#include "accounting/steps.h"

namespace stepscope::detail {

/// Sets each step's `window`: from when the device was free for it, until its work had ended. There
/// must be a step, and the work must be in order of start.
void extend_to_device(std::vector<Step>& steps, const std::vector<DeviceWork>& all_work);

/// As `step_at`, but by the steps' windows, since a device may be several steps behind the host.
std::optional<std::size_t> step_on_device_at(const std::vector<Step>& steps, std::int64_t time_ns);

}  // namespace stepscope::detail
