#pragma once

namespace stepscope::injected {

/// While it is on, operators ask whether the program has turned to a device. That starts the
/// device's recording ahead of the first step, which is only found once it is over. It stays off in
/// a process that can have no device.
void watch_for_device(bool watches);

}  // namespace stepscope::injected
