#pragma once

#include <stepscope/analysis.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "accounting/timeline.h"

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

/// From a range's or a kernel's key alone.
CollectiveCall describe_collective(const Key& key);

/// In the order in which they were issued: the kernels' times where there are any, else the host's.
std::vector<CollectiveCall> find_collectives(const Timeline& timeline);

using StepNumbers = std::set<std::optional<std::int64_t>>;

/// Each rank keeps the traces of its own slowest steps, which the others may lack.
void keep_shared_steps(std::vector<std::vector<CollectiveCall>>& calls,
                       const std::vector<StepNumbers>& steps);

/// Sets `analysis.collectives`, by matching the ranks' calls.
void match_collectives(const std::vector<std::vector<CollectiveCall>>& calls, Analysis& analysis);

/// Most time first.
void sort_collectives(std::vector<CollectiveAnalysis>& rows);

}  // namespace stepscope::detail
