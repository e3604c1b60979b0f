#pragma once

#include <stepscope/analysis_results.h>

#include <vector>

#include "model/profile_data.h"
#include "model/worker_status.h"

namespace stepscope::detail {

/// Sets the throughput, the wall time, the loss and the peak resident memory. Call it after
/// `add_whole_run`. `ends_in_stub` leaves out the nearly empty step that torch adds after a loop.
void add_run_speed(RankAnalysis& rank, const ProfileData& data, const StepTotals& totals,
                   bool ends_in_stub);

/// A process that hangs writes no more summaries, so its flight recorder knows more of its time.
void add_hangs(std::vector<RankAnalysis>& ranks, const std::vector<Profile>& profiles,
               const WorkerStatuses& workers);

}  // namespace stepscope::detail
