#include "model/worker_status.h"

#include <algorithm>

#include "model/samples.h"

namespace stepscope::detail {

StackPlace place_of(const std::vector<Frame>& frames) {
  StackFacts facts;
  for (const Frame& frame : frames) {
    facts.enter(frame);
  }
  return {.line = facts.line != nullptr ? std::optional(facts.line->location) : std::nullopt,
          .callee = facts.callee != nullptr ? facts.callee->location.function : "",
          .is_users = facts.has_user_line()};
}

const ThreadStack* WorkerStatus::loop_thread() const {
  const auto found = std::ranges::find(threads, true, &ThreadStack::is_loop);
  return found != threads.end() ? &*found : nullptr;
}

StackPlace WorkerStatus::place() const {
  const ThreadStack* loop = loop_thread();
  return loop != nullptr ? place_of(loop->frames) : StackPlace();
}

}  // namespace stepscope::detail
