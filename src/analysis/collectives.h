#pragma once

#include <stepscope/analysis.h>

#include <optional>
#include <string>
#include <vector>

#include "analysis/timeline.h"

namespace stepscope::detail {

/// One collective on one rank.
struct CollectiveCall {
  std::string name{};
  std::string group{};
  std::string group_ranks{};
  std::optional<std::int64_t> bytes{};
  std::optional<std::int64_t> step{};
  std::int64_t duration_ns = 0;
};

/// In the order in which they were issued: the kernels' times where there are any, else the host's.
std::vector<CollectiveCall> find_collectives(const Timeline& timeline);

/// Matches the ranks' calls, which are parallel to `analysis.ranks`, and adds what that shows.
void compare_ranks(const std::vector<std::vector<CollectiveCall>>& calls, Analysis& analysis);

}  // namespace stepscope::detail
