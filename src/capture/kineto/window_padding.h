#pragma once

#include "model/device_records.h"

// Kineto registers its clock with CUPTI again for each window. Some releases of CUPTI then give the
// first kernels of a window times on another clock, one more kernel each time, and Kineto drops
// those. So once a window has lost its first kernels, the next begins with small kernels of ours,
// which are lost in place of the program's. Calls must not overlap.

namespace stepscope::detail {

/// For all of a window's records, its padding included, with the calls in the order they were made.
void learn_padding_from(const DeviceRecords& window);

/// For a window that has just opened. It launches nothing unless the last one lost kernels.
void pad_window();

}  // namespace stepscope::detail
