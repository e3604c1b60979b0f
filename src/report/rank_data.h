#pragma once

#include <stepscope/analysis.h>

#include <set>
#include <string>

#include "base/json_output.h"

namespace stepscope::detail {

/// What the page shows of one rank beside its analysis: operators, history and curves. What it has
/// to leave out is added to `summarised`.
Json rank_data(const Profile& profile, const RankAnalysis& rank, std::set<std::string>& summarised);

}  // namespace stepscope::detail
