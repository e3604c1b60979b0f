#pragma once

#include <ATen/record_function.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <new>

#include "capture/engines/observer.h"
#include "capture/engines/op_inputs.h"
#include "capture/process.h"
#include "capture/recorder/clock.h"
#include "capture/recorder/thread_recorder.h"

// The work done for every operator. The observer and the estimate of its cost share it.

namespace stepscope::detail {

struct ObserverLocals;

/// A range's state. LibTorch owns it, so it is there whichever thread ends the range, and whenever.
struct RangeContext final : at::ObserverContext {
  // Recycled through a list for each thread, so that an operator allocates nothing.
  static void* operator new(std::size_t size, ObserverLocals& locals);
  static void operator delete(void* context) noexcept;

  OpenRange range;
  ThreadRecorder* recorder;
  Clock clock;
  std::uint64_t thread_token;
  std::uint32_t fork_generation;
};

/// Plain data with no destructor, so that reaching it needs no check that it was constructed.
struct ObserverLocals {
  std::uint64_t attachment = 0;  ///< Which capture `recorder` belongs to.
  std::uint64_t token = 0;       ///< Unique to this thread, once it has been attached.
  ThreadRecorder* recorder = nullptr;
  Clock clock{};
  const ObserverSettings* settings = nullptr;
  std::uint64_t settings_version = 0;
  LayerId layer = 0;

  void* spare_contexts = nullptr;
  int room_for_spares = 0;  ///< 0 until attached, since only then is there someone to free them.
};

extern constinit thread_local ObserverLocals observer_locals;

inline void* RangeContext::operator new(std::size_t size, ObserverLocals& locals) {
  void* context = locals.spare_contexts;
  if (context == nullptr) [[unlikely]] {
    return ::operator new(size);
  }
  locals.spare_contexts = *static_cast<void**>(context);
  ++locals.room_for_spares;
  return context;
}

inline void RangeContext::operator delete(void* context) noexcept {
  ObserverLocals& locals = observer_locals;
  if (locals.room_for_spares == 0) [[unlikely]] {
    ::operator delete(context);
    return;
  }
  *static_cast<void**>(context) = locals.spare_contexts;
  locals.spare_contexts = context;
  --locals.room_for_spares;
}

[[gnu::always_inline]] inline std::unique_ptr<at::ObserverContext> begin_range(
    const at::RecordFunction& function, ObserverLocals& locals, std::string_view name,
    const auto& inputs, const CallFacts* facts) {
  std::unique_ptr<RangeContext> context(new (locals) RangeContext);
  context->recorder = locals.recorder;
  context->clock = locals.clock;
  context->thread_token = locals.token;
  context->fork_generation = fork_generation();
  OpenRange& range = context->range;
  range.sequence = function.seqNr();
  range.forward_thread = static_cast<std::uint16_t>(short_thread_id(function.forwardThreadId()));
  range.kind = function.scope() == at::RecordScope::USER_SCOPE ? RangeKind::user : RangeKind::op;
  range.detached = function.isAsync();
  if (!locals.recorder->begin(range, name, inputs, [&] { return locals.clock.now(); }, facts)) {
    return nullptr;
  }
  return context;
}

template <bool kWithShapes>
[[gnu::always_inline]] inline std::unique_ptr<at::ObserverContext> begin_range(
    const at::RecordFunction& function, ObserverLocals& locals) {
  const auto inputs = [&]([[maybe_unused]] auto& key) {
    if constexpr (kWithShapes) {
      add_inputs(key, function.inputs());
    }
  };
  return begin_range(function, locals, function.name(), inputs, nullptr);
}

void end_range(const at::RecordFunction& function, at::ObserverContext* context);

}  // namespace stepscope::detail
