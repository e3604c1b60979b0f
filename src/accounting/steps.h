#pragma once

#include <optional>
#include <vector>

#include "accounting/call_tree.h"
#include "accounting/intervals.h"

namespace stepscope::detail {

struct Step {
  std::optional<std::int64_t> number{};
  Interval host{};
  /// From when the device was free for it, until the work that it launched had ended.
  Interval window{};
  const ThreadInfo* loop_thread = nullptr;
  const EventRecord* mark = nullptr;
  /// If a loop ends while torch is recording, its last `step()` opens a step with next to nothing
  /// in it.
  bool is_stub = false;
  bool is_request = false;
  StepTime time{};  ///< On the host.
};

/// In order of start, and disjoint unless they are requests. With no step marks, each trace is one
/// step.
std::vector<Step> find_steps(const ProfileData& data, const OrderedEvents& events);
/// The same, with what `StepTime` sets aside.
std::vector<Step> find_steps(const ProfileData& data, const CallTree& tree);

inline bool ends_in_stub(const std::vector<Step>& steps) {
  return !steps.empty() && steps.back().is_stub;
}

/// The index of the step whose host time has this instant. Of requests, the latest to start.
std::optional<std::size_t> step_at(const std::vector<Step>& steps, std::int64_t time_ns);

}  // namespace stepscope::detail
