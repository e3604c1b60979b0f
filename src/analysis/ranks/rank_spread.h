#pragma once

#include <stepscope/analysis.h>
#include <stepscope/profile.h>

#include <vector>

namespace stepscope::detail {

/// `ranks` is parallel to `analysis.ranks`.
std::vector<RankSpread> find_spread(const std::vector<Profile>& ranks, const Analysis& analysis);

}  // namespace stepscope::detail
