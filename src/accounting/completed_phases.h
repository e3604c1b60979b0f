#pragma once

#include <span>

#include "model/profile_data.h"

namespace stepscope::detail {

/// Where no range shows data loading, moves what samples show of it out of the remainder.
PhaseTotals with_sampled_loading(PhaseTotals recorded, const SampleSets& samples);

/// Adds to the phases of a run's recorded steps what their ranges do not show: data loading
/// that only samples saw, and each step's share of the checkpoints between steps.
PhaseTotals completed_phases(PhaseTotals recorded, const ProfileData& data);

/// Makes the parts of a recorded step add up to `wanted`, the time of a mean step. Observing slows
/// only the parts that run operators, so the difference is taken from those first.
void fit_to_all_steps(std::span<double* const> observed, std::span<double* const> waits,
                      double wanted);

/// The recorded phases, brought up to date with the calls that are timed in all steps. The rest are
/// weighted and fitted as above. Only where `has_faster_steps`.
PhaseTotals phases_of_all_steps(const ProfileData& data);

}  // namespace stepscope::detail
