#pragma once

#include <stepscope/export.h>

#include <string>
#include <vector>

#include "model/worker_status.h"

// Sentences on where workers are. All of it is safe for a terminal.

namespace stepscope::detail {

/// "in step 15", "after step 14" or "before its first step".
STEPSCOPE_API std::string spoken_position(const WorkerStatus& worker);

/// "step 15 has not ended after 8 s, against a norm of 12 ms". Only for a stalled worker.
STEPSCOPE_API std::string spoken_stall(const WorkerStatus& worker, const Stall& stall);

/// "was killed by signal 9 (SIGKILL)". Only for a worker that has ended.
std::string spoken_end(const WorkerStatus& worker);

/// Every thread's stack, innermost frame first. Threads and ranks at one place are shown once.
std::string stacks_text(const WorkerStatuses& workers);

}  // namespace stepscope::detail
