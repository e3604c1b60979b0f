#pragma once

#include <functional>
#include <string>

namespace stepscope::injected {

/// Is called when the range ends, and told whether that is on another thread than it began on.
using RangeEnd = std::function<void(bool is_on_other_thread)>;

/// Calls `on_start` when an operator or range of this name begins. A last `*` stands for any
/// ending. It has a callback of its own, since the profiler's is off in steps that are not
/// recorded. Call it once, before operators run.
///
/// An operator inside another of the name is left out. So is a range, unless they `are_requests`.
/// A request starts before the profiler logs its range, so that its step encloses that.
void watch_named_range(const std::string& name, bool are_requests, RangeEnd (*on_start)());

}  // namespace stepscope::injected
