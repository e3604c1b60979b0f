#pragma once

#include <stepscope/analysis_results.h>

#include <span>

namespace stepscope::detail {

/// Of one step or more. It has the first one's number and start, and its phases are in order of
/// name. With no `weights`, the steps count alike.
StepAnalysis mean_of_steps(std::span<const StepAnalysis> steps,
                           std::span<const double> weights = {});

double total_us(std::span<const NamedTime> times);

}  // namespace stepscope::detail
