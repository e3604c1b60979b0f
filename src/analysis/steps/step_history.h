#pragma once

#include <stepscope/analysis_results.h>

#include "model/profile_data.h"

namespace stepscope::detail {

/// The times of all of a run's steps where those were timed, and otherwise of the analysed ones.
/// `ends_in_stub` leaves out the nearly empty step that torch adds after a loop.
StepLog step_log_of(const ProfileData& data, const RankAnalysis& rank, bool ends_in_stub = false);

/// Sets the figures that cover the whole run. Call it once `rank.steps` is set.
void add_whole_run(RankAnalysis& rank, const ProfileData& data, bool ends_in_stub);

}  // namespace stepscope::detail
