#pragma once

#include <stepscope/profiling_options.h>

#include <cstdint>
#include <memory>

#include "capture/capture.h"

// A process has one recorder, so one capture runs at a time. If the process exits first, its
// finished steps are saved.

namespace stepscope::detail {

/// Throws `std::logic_error` if another capture is running.
std::shared_ptr<Capture> start_active_capture(const ProfilingOptions& options,
                                              const std::shared_ptr<Watchlist>& models, bool driven,
                                              std::int64_t first_step);

[[nodiscard]] bool has_active_capture();

/// For a capture whose owner is gone but which only another thread may stop: the next start or
/// exit on that thread stops it.
void orphan_active_capture();

/// As `Capture::end_recording`, and makes way for the next capture.
bool end_active_capture(Capture& capture);

}  // namespace stepscope::detail
