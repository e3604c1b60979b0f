#pragma once

#include "formats/trace/raw_trace.h"

namespace stepscope::detail {

/// The profilers of TPUs, Ascend NPUs and others give their slices no category, so that these look
/// like the host's operators and only their process tells them apart. This turns the tasks of the
/// devices that we know into device work. It drops and counts the rest of such processes.
void sort_out_device_processes(RawTrace& trace, KeyPool& keys);

/// Where a track's work nests, only the innermost pieces are work, and those round them are ranges.
void mark_enclosing_work(std::vector<RawWork>& events, KeyPool& keys);

}  // namespace stepscope::detail
