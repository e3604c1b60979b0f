#pragma once

#include <ATen/record_function.h>
#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "base/clock.h"
#include "capture/operators/spare_contexts.h"
#include "capture/session/process.h"

namespace stepscope::detail {

/// Connects every thread that runs an operator to the `Target` that is attached, through a
/// `PerThread` of its own. The profiler and the flight recorder have one each.
///
/// All of its state is trivially destructible, because operators may run during exit.
template <class Target, class PerThread,
          std::unique_ptr<PerThread> (*kJoin)(const std::shared_ptr<Target>&)>
class Attachment {
 public:
  struct Locals {
    std::uint64_t id = 0;         ///< Of the attachment that `thread` belongs to.
    PerThread* thread = nullptr;  ///< Owned. Null if nothing is attached.
    Clock clock{};
    std::uint64_t token = 0;  ///< Unique to the thread, once it has joined a target.
    SpareContexts spares{};
    bool is_exiting = false;
  };

  /// A range's state. LibTorch owns it, so it is there whichever thread ends the range, and when.
  template <class State>
  struct Context final : at::ObserverContext, State {
    static void* operator new(std::size_t size, Locals& own) { return own.spares.take(size); }
    static void operator delete(void* context) noexcept {
      unchecked_locals().spares.give_back(context);
    }
  };

  /// Null detaches the target. Each thread lets go of the old one when it next asks for `locals`.
  static void attach(std::shared_ptr<Target> target) {
    // The child of a fork must not touch what it inherits, so it just forgets it.
    [[maybe_unused]] static const int forgets_after_fork = pthread_atfork(nullptr, nullptr, [] {
      target_ = nullptr;
      id_ = locals_.id = 0;
      locals_.thread = nullptr;
    });
    std::unique_ptr<std::shared_ptr<Target>> held;  // The old one is released after the lock.
    if (target) {
      held = std::make_unique<std::shared_ptr<Target>>(std::move(target));
    }
    const std::scoped_lock lock(fork_safe_mutex());
    id_ = held ? ++last_id_ : 0;
    held.reset(std::exchange(target_, held.release()));
  }

  static bool is_attached() { return id_.load(std::memory_order_relaxed) != 0; }
  static bool is_current(const Locals& own) {
    return own.id == id_.load(std::memory_order_relaxed);
  }

  /// The calling thread's, joined to the attached target.
  [[gnu::always_inline]] static Locals& locals() {
    Locals& own = unchecked_locals();
    if (!is_current(own)) [[unlikely]] {
      join(own);
    }
    return own;
  }

  [[gnu::always_inline]] static Locals& unchecked_locals() {
    Locals* address = &locals_;
    asm("" : "+r"(address));  // Or the compiler looks the address up, with a call, at each use.
    return *address;
  }

  /// Gives the calling thread its clock, token and spare contexts, which joining does too.
  static void prepare_thread() {
    if (Locals& own = locals_; own.token == 0 && !own.is_exiting) {
      thread_local const ThreadExit on_exit;
      own.clock = Clock::calibrated();
      own.token = ++last_id_;
    }
  }

 private:
  struct ThreadExit {
    ThreadExit() { locals_.spares.open(); }
    ThreadExit(const ThreadExit&) = delete;
    ThreadExit& operator=(const ThreadExit&) = delete;
    ~ThreadExit() {
      locals_.spares.close();
      delete std::exchange(locals_, {.token = locals_.token, .is_exiting = true}).thread;
    }
  };

  [[gnu::noinline]] static void join(Locals& own) {
    if (own.is_exiting) {
      return;
    }
    delete std::exchange(own.thread, nullptr);
    std::unique_lock lock(fork_safe_mutex());
    own.id = id_;
    const std::shared_ptr<Target> target = target_ != nullptr ? *target_ : nullptr;
    lock.unlock();
    if (target) {
      prepare_thread();
      own.thread = kJoin(target).release();
    }
  }

  // Written under `fork_safe_mutex`.
  static inline constinit std::shared_ptr<Target>* target_ = nullptr;
  static inline constinit std::atomic<std::uint64_t> id_{0};

  static inline constinit std::atomic<std::uint64_t> last_id_{0};
  static inline constinit thread_local Locals locals_{};
};

}  // namespace stepscope::detail
