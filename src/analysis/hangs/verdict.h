#pragma once

#include <stepscope/analysis_results.h>
#include <stepscope/export.h>

#include <optional>
#include <vector>

#include "model/worker_status.h"

namespace stepscope::detail {

/// The finding `died` or `hang`, whichever happened first. None for a healthy or finished job.
STEPSCOPE_API std::optional<Finding> find_verdict(const WorkerStatuses& workers);

/// After a hang, it also drops the advice on waiting for other ranks, which would mislead.
void put_verdict_first(const WorkerStatuses& workers, std::vector<Finding>& findings);

}  // namespace stepscope::detail
