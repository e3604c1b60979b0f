#pragma once

#include <cstdint>
#include <memory>

#include "capture/operators/attachment.h"
#include "capture/operators/collective_call.h"
#include "capture/operators/observer.h"
#include "capture/operators/op_inputs.h"
#include "capture/operators/written_tensors.h"
#include "capture/stacks/own_stack.h"

// The work done for every operator. The observer and the measurement of its cost share it.

namespace stepscope::detail {

struct ObservedThread {
  explicit ObservedThread(std::shared_ptr<ThreadLog> own) : log(std::move(own)) {}
  ObservedThread(const ObservedThread&) = delete;
  ObservedThread& operator=(const ObservedThread&) = delete;
  ~ObservedThread() { log->note_thread_exit(); }

  std::shared_ptr<ThreadLog> log;
  ObserverSettings settings;  ///< A copy, so that reading it takes no lock.
  std::uint64_t settings_version = 0;
  std::unique_ptr<OwnStack> stack;  ///< Made when a call site is first wanted.
  WrittenTensors written;
  LayerId layer = 0;
  LayerId nvtx_layer = 0;
};

std::unique_ptr<ObservedThread> join_thread_set(const std::shared_ptr<ThreadSet>& threads);
using ObserverAttachment = Attachment<ThreadSet, ObservedThread, join_thread_set>;

struct ObservedRange {
  LoggedRange range;
  Clock clock;
  std::uint64_t thread_token;
  // Only for a range that CUPTI or NVTX may be told of.
  std::uint32_t fork_generation;
  bool told_cupti;
  bool told_nvtx;
  LayerId outer_nvtx_layer;
};
using RangeState = ObserverAttachment::Context<ObservedRange>;

[[gnu::always_inline]] inline RangeStart start_of(const at::RecordFunction& function) {
  return {.kind = range_kind_of(function),
          .is_async = function.isAsync(),
          .forward_thread = static_cast<std::uint16_t>(short_thread_id(function.forwardThreadId())),
          .sequence = function.seqNr()};
}

/// `begin` is given the clock, and returns the range.
[[gnu::always_inline]] inline std::unique_ptr<RangeState> observe(
    ObserverAttachment::Locals& locals, const auto& begin) {
  std::unique_ptr<RangeState> state(new (locals) RangeState);
  state->clock = locals.clock;
  state->thread_token = locals.token;
  state->range = begin([&] { return locals.clock.now(); });
  return state->range ? std::move(state) : nullptr;
}

template <bool kWithShapes>
[[gnu::always_inline]] inline std::unique_ptr<at::ObserverContext> begin_range(
    const at::RecordFunction& function, ObserverAttachment::Locals& locals, ThreadLog& log) {
  const auto inputs = [&](auto& key) __attribute__((always_inline)) {
    inputs_of<kWithShapes>(function)(key);
    add_collective_of(key, function);
  };
  return observe(locals, [&](const auto& now) __attribute__((always_inline)) {
    return log.begin(start_of(function), function.name(), inputs, now);
  });
}

inline void end_range(const at::RecordFunction& function, at::ObserverContext* context) {
  if (context != nullptr) {
    const auto& state = *static_cast<RangeState*>(context);
    const std::int64_t end_ns = state.clock.now();
    state.range.end(end_ns, state.thread_token != ObserverAttachment::unchecked_locals().token ||
                                function.isAsync());
  }
}

}  // namespace stepscope::detail
