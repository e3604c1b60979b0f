#pragma once

#include <vector>

#include "analysis/steps.h"

namespace stepscope::detail {

/// Of every recorded step, with or without its events. It leaves out `Step::aside_ns`.
Statistics step_statistics(const ProfileData& data);

/// How many recorded steps each of `steps` stands for: 1, if all have their events.
///
/// Thinned traces favour the first steps and the slowest, so their plain mean is too high. The
/// statistics know every step's time, and each step is counted for the traced one nearest in time.
std::vector<double> weigh_steps(const ProfileData& data, const std::vector<Step>& steps);

}  // namespace stepscope::detail
