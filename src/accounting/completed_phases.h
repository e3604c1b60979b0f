#pragma once

#include "model/profile_data.h"

namespace stepscope::detail {

/// Where no range shows data loading, moves what samples show of it out of the remainder.
PhaseTotals with_sampled_loading(PhaseTotals recorded, const SampleSets& samples);

/// Adds to the phases of a run's recorded steps what their ranges do not show: data loading
/// that only samples saw, and each step's share of the checkpoints between steps.
PhaseTotals completed_phases(PhaseTotals recorded, const ProfileData& data);

}  // namespace stepscope::detail
