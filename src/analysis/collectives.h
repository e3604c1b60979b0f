#pragma once

#include <stepscope/analysis.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/timeline.h"

namespace stepscope::detail {

/// A rank that holds the others up for less of a step than this is no straggler.
inline constexpr double kStragglerShare = 0.05;

/// NCCL's range does not last as long as its transfer.
inline bool only_queues_a_kernel(const Key& range) {
  return range.name.starts_with("nccl:");
}
/// The chance of naming one in a job that has none.
inline constexpr double kStragglerLevel = 0.01;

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

/// One rank's `Timeline::step_weights`, by step number.
using StepWeights = std::map<std::optional<std::int64_t>, double>;

/// Each rank keeps the traces of its own slowest steps, which the others may lack.
void keep_shared_steps(std::vector<std::vector<CollectiveCall>>& calls,
                       std::vector<StepWeights>& weights);

/// Matches the ranks' calls, which are parallel to `analysis.ranks`, and adds what that shows.
void compare_ranks(const std::vector<std::vector<CollectiveCall>>& calls,
                   const std::vector<StepWeights>& weights, Analysis& analysis);

/// Most time first.
void sort_collectives(std::vector<CollectiveAnalysis>& rows);
const char* why_ranks_are_not_compared(const Analysis& analysis);

}  // namespace stepscope::detail
