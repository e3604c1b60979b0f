#include "capture/engines/flight_observer.h"

#include <pthread.h>

#include <atomic>
#include <mutex>
#include <tuple>
#include <utility>

#include "capture/engines/flight_callbacks.h"
#include "capture/engines/observer.h"
#include "capture/engines/op_inputs.h"
#include "capture/engines/spare_contexts.h"
#include "capture/process.h"
#include "capture/recorder/clock.h"

namespace stepscope::detail {
namespace {

// Written under `fork_safe_mutex`. Trivially destructible, since operators may run during exit.
struct Attachment {
  std::shared_ptr<FlightRing>* ring = nullptr;
  std::atomic<std::uint64_t> id{0};  ///< 0 while there is no ring.
  std::uint64_t last_id = 0;
};
constinit Attachment attached;

struct Locals {
  std::uint64_t attachment = 0;
  FlightThread* thread = nullptr;  ///< Owned.
  Clock clock{};
  SpareContexts spares{};
  bool is_exiting = false;
};
constinit thread_local Locals thread_locals;

struct ThreadExit {
  ThreadExit() { thread_locals.spares.open(); }
  ThreadExit(const ThreadExit&) = delete;
  ThreadExit& operator=(const ThreadExit&) = delete;
  ~ThreadExit() {
    thread_locals.spares.close();
    delete std::exchange(thread_locals, {.is_exiting = true}).thread;
  }
};

struct FlightContext final : at::ObserverContext {
  static void* operator new(std::size_t size, Locals& locals) { return locals.spares.take(size); }
  static void operator delete(void* context) noexcept { thread_locals.spares.give_back(context); }

  FlightRange range;
  std::uint64_t attachment;
};

[[gnu::noinline]] void join_ring(Locals& locals) {
  if (locals.is_exiting) {
    return;
  }
  thread_local const ThreadExit on_exit;
  delete std::exchange(locals.thread, nullptr);
  std::shared_ptr<FlightRing> ring;
  {
    const std::scoped_lock lock(fork_safe_mutex());
    locals.attachment = attached.id;
    ring = attached.ring != nullptr ? *attached.ring : nullptr;
  }
  if (ring) {
    FaultGuard::admit_thread();
    locals.clock = Clock::calibrated();
    locals.thread =
        FlightThread::join(std::move(ring), describe_thread(current_thread_id(), 0)).release();
  }
}

[[gnu::always_inline]] inline Locals& own_locals() {
  Locals* locals = &thread_locals;
  asm("" : "+r"(locals));  // Or the compiler looks the address up again, with a call, at each use.
  if (locals->attachment != attached.id.load(std::memory_order_relaxed)) [[unlikely]] {
    join_ring(*locals);
  }
  return *locals;
}

template <bool kWithShapes>
std::unique_ptr<at::ObserverContext> on_start(const at::RecordFunction& function) {
  Locals& locals = own_locals();
  if (locals.thread == nullptr) [[unlikely]] {
    return nullptr;
  }
  const RangeKind kind =
      function.scope() == at::RecordScope::USER_SCOPE ? RangeKind::user : RangeKind::op;
  const std::uint32_t label =
      locals.thread->label_for(kind, function.name(), [&]([[maybe_unused]] auto& key) {
        if constexpr (kWithShapes) {
          add_inputs(key, function.inputs());
        }
      });
  if (label == FlightThread::kHidden) [[unlikely]] {
    return nullptr;
  }
  std::unique_ptr<FlightContext> context(new (locals) FlightContext);
  context->attachment = locals.attachment;
  context->range = locals.thread->begin(label, locals.clock.now());
  return context;
}

void on_end(const at::RecordFunction& function, at::ObserverContext* context) {
  if (context == nullptr) {
    return;
  }
  const auto& state = *static_cast<FlightContext*>(context);
  const Locals& locals = own_locals();
  if (locals.attachment == state.attachment && locals.thread != nullptr) [[likely]] {
    locals.thread->end(state.range, locals.clock.now(), function.isAsync());
  }
}

/// The child has no mapping, so the parent's ring and this thread's part of it are just forgotten.
[[gnu::constructor]] void watch_forks() {
  pthread_atfork(nullptr, nullptr, [] {
    attached.ring = nullptr;
    attached.id = 0;
    thread_locals.thread = nullptr;
    thread_locals.attachment = 0;
  });
}

}  // namespace

at::RecordFunctionCallback flight_callback(bool with_shapes) {
  return at::RecordFunctionCallback(with_shapes ? on_start<true> : on_start<false>, on_end)
      .needsInputs(with_shapes);
}

void attach_flight_ring(std::shared_ptr<FlightRing> ring, bool with_shapes) {
  const bool is_on = ring != nullptr;
  auto* held = is_on ? new std::shared_ptr(std::move(ring)) : nullptr;
  {
    const std::scoped_lock lock(fork_safe_mutex());
    std::swap(held, attached.ring);
    attached.id = is_on ? ++attached.last_id : 0;
  }
  delete held;
  set_flight_observing(is_on, with_shapes);
  std::ignore = own_locals();  // This thread lets go of the old ring now.
}

bool has_flight_ring() {
  return attached.id.load(std::memory_order_relaxed) != 0;
}

FlightThread* borrow_flight_thread() {
  return own_locals().thread;
}

}  // namespace stepscope::detail
