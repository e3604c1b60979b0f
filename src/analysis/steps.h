#pragma once

#include <optional>
#include <vector>

#include "analysis/intervals.h"
#include "profile/call_tree.h"

namespace stepscope::detail {

struct Step {
  std::optional<std::int64_t> number{};
  Interval host{};
  /// From when the device was free for it, until the work that it launched had ended.
  Interval window{};
  /// In hooks, validation and compilation.
  std::int64_t aside_ns = 0;
};

/// In order, and disjoint. With no step marks, each trace is one step.
std::vector<Step> find_steps(const ProfileData& data, const CallTree& tree);

/// If a loop ends while torch is recording, its last `step()` opens a step with next to nothing in
/// it.
bool ends_in_stub(const ProfileData& data, const CallTree& tree, const std::vector<Step>& steps);

/// The index of the step whose host time has this instant.
std::optional<std::size_t> step_at(const std::vector<Step>& steps, std::int64_t time_ns);

}  // namespace stepscope::detail
