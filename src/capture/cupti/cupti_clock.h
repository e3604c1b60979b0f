#pragma once

#include <cstdint>

#include "capture/cupti/cupti_api.h"
#include "model/device_records.h"

// CUPTI stamps its records with a clock of ours, so that they need no conversion.

namespace stepscope::detail {

std::int64_t events_clock_ns();

/// Each further registration spoils the times of one more kernel, so a process makes only one.
void give_clock_once(const CuptiApi& api);

/// True once another client has registered a clock. LibTorch's profiler does whenever it starts,
/// and that is all the sign it gives in the releases that do not subscribe.
bool has_foreign_clock(const CuptiApi& api);

/// CUPTI may leave a device's times on the wall clock if its context is older than our clock. Those
/// are converted. Work on any other clock becomes untimed, and a call on one is dropped.
void move_to_events_clock(DeviceRecords& records);

}  // namespace stepscope::detail
