#pragma once

#include <stepscope/export.h>

namespace stepscope::detail {

/// Says that the process has begun to exit. If a profiler is still running, and the exit status
/// turns out not to be 0, its summary will say that the run was interrupted. Python stops profilers
/// before that status is known, so call this before it does.
STEPSCOPE_API void note_process_exit();

}  // namespace stepscope::detail
