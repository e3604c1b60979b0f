#pragma once

#include <vector>

#include "accounting/steps.h"

namespace stepscope::detail {

/// Of every recorded step, with or without its events. The times are `StepTime::own_ns`.
Statistics step_statistics(const ProfileData& data);

/// True if the traces are thinned, so that the summary's phases cover more steps than they do.
inline bool summary_knows_more(const ProfileData& data, const std::vector<Step>& steps) {
  return data.is_thinned && data.totals.phases.steps > std::ssize(steps);
}

/// How many recorded steps each of `steps` stands for: 1, if all have their events.
///
/// Thinned traces favour the first steps and the slowest, so their plain mean is too high. The
/// statistics know every step's time, and each step is counted for the traced one nearest in time.
std::vector<double> weigh_steps(const ProfileData& data, const std::vector<Step>& steps);

}  // namespace stepscope::detail
