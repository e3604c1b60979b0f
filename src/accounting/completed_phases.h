#pragma once

#include "model/profile_data.h"

namespace stepscope::detail {

/// Adds to the phases of a run's recorded steps what their ranges do not show: data loading
/// that only samples saw, and each step's share of the checkpoints between steps.
PhaseTotals completed_phases(PhaseTotals recorded, const ProfileData& data);

}  // namespace stepscope::detail
