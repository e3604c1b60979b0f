#pragma once

#include <stepscope/analysis.h>

#include <vector>

#include "model/step_totals.h"

namespace stepscope::detail {

/// A rank that holds the others up for less of a step than this is no straggler.
inline constexpr double kStragglerShare = 0.05;

struct RankTimes {
  CollectiveLog collectives{};
  double step_us = 0;  ///< The mean of the recorded steps.
  double steps = 0;    ///< That `collectives` covers, with those that had none.
};

/// Sets the stragglers, and how long each rank waits and holds the others up. `ranks` is parallel
/// to `analysis.ranks`.
void find_stragglers(std::vector<RankTimes> ranks, Analysis& analysis);

}  // namespace stepscope::detail
