#include "capture/kineto/kineto_callers.h"

namespace stepscope::detail {

void KinetoCallers::enter(const KinetoFrame& frame, ThreadLog& recorder) {
  stacks_.try_emplace(frame.thread.torch_id, recorder)
      .first->second.enter(frame.name, frame.start_ns, frame.end_ns);
}

void KinetoCallers::advance_to(std::int64_t time_ns, bool bounds_period) {
  for (auto& [thread, stack] : stacks_) {
    bounds_period ? stack.split_at(time_ns) : stack.advance_to(time_ns);
  }
}

HeldKey KinetoCallers::caller_of(const OperatorPlace& op) {
  if (stacks_.empty()) {
    return nullptr;
  }
  Backward& backward = backwards_[op.thread];
  if (const auto forward = forward_callers_.find({op.forward_thread, op.sequence});
      forward != forward_callers_.end() && op.start_ns >= backward.end_ns) {
    backward = {.end_ns = op.end_ns, .caller = forward->second};
  }
  HeldKey caller;
  if (op.start_ns < backward.end_ns) {
    caller = backward.caller;
  } else if (const auto stack = stacks_.find(op.thread); stack != stacks_.end()) {
    stack->second.advance_to(op.start_ns);
    caller = stack->second.innermost();
  }
  if (op.sequence >= 0 && op.forward_thread == 0) {
    // Operators share a number until one of them makes a node, so the last is the maker.
    forward_callers_[{op.thread, op.sequence}] = caller;
  }
  return caller;
}

}  // namespace stepscope::detail
