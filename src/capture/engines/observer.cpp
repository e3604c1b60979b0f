#include "capture/engines/observer.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <mutex>
#include <utility>

#include "capture/engines/observer_callbacks.h"
#include "capture/process.h"

namespace stepscope::detail {

constinit thread_local ObserverLocals observer_locals;

namespace {

// Written under `mutex`. All of it is trivially destructible: operators may run during exit.
struct Observer {
  std::mutex mutex;
  Recorder* recorder = nullptr;
  std::atomic<std::uint64_t> attachment{0};  ///< 0 while there is no recorder.
  std::uint64_t last_token = 0;
  std::array<at::CallbackHandle, 2> handles{};  ///< Without and with shapes.
  bool with_shapes = false;
  at::CallbackHandle enabled = at::INVALID_CALLBACK_HANDLE;
};
constinit Observer observer;

constinit thread_local bool thread_is_exiting = false;

/// Owns what `observer_locals` points to.
struct ThreadOwner {
  std::shared_ptr<ThreadRecorder> recorder;

  ThreadOwner() {
    constexpr int kDeepestUsualNesting = 64;
    observer_locals.room_for_spares = kDeepestUsualNesting;
  }
  ThreadOwner(const ThreadOwner&) = delete;
  ThreadOwner& operator=(const ThreadOwner&) = delete;
  ~ThreadOwner() {
    thread_is_exiting = true;
    if (recorder) {
      recorder->note_thread_exit();
    }
    ObserverLocals& locals = observer_locals;
    while (void* context = locals.spare_contexts) {
      locals.spare_contexts = *static_cast<void**>(context);
      ::operator delete(context);
    }
    locals = {.token = locals.token};
  }
};

/// False if there is no recorder, or the thread is too far gone.
[[gnu::noinline]] bool attach_thread() {
  if (thread_is_exiting) {
    return false;
  }
  thread_local ThreadOwner owner;
  ThreadInfo thread = describe_thread(current_thread_id(), at::RecordFunction::currentThreadId());
  const std::scoped_lock lock(observer.mutex);
  if (observer.recorder == nullptr) {
    return false;
  }
  owner.recorder = observer.recorder->add_thread(std::move(thread));
  ObserverLocals& locals = observer_locals;
  locals.attachment = observer.attachment;
  locals.token = locals.token != 0 ? locals.token : ++observer.last_token;
  locals.recorder = owner.recorder.get();
  locals.clock = Clock::calibrated();
  return true;
}

bool is_attached(const ObserverLocals& locals) {
  const std::uint64_t attachment = observer.attachment.load(std::memory_order_relaxed);
  return attachment != 0 && (locals.attachment == attachment || attach_thread());
}

template <bool kWithShapes>
std::unique_ptr<at::ObserverContext> on_start(const at::RecordFunction& function) {
  ObserverLocals* address = &observer_locals;
  asm("" : "+r"(address));  // Or the compiler looks the address up again, with a call, at each use.
  ObserverLocals& locals = *address;
  return is_attached(locals) ? begin_range<kWithShapes>(function, locals) : nullptr;
}

void register_callbacks() {
  observer.handles = {at::addGlobalCallback(at::RecordFunctionCallback(on_start<false>, end_range)),
                      at::addGlobalCallback(
                          at::RecordFunctionCallback(on_start<true>, end_range).needsInputs(true))};
  for (const at::CallbackHandle handle : observer.handles) {
    at::disableCallback(handle);
  }
}

void before_fork() {
  observer.mutex.lock();
  // After a switch, a thread's next operator takes a lock inside LibTorch that another thread may
  // hold at the fork. Taking it now spares the child.
  at::getStepCallbacksUnlessEmpty(at::RecordScope::FUNCTION);
}

void after_fork_in_parent() {
  observer.mutex.unlock();
}

void after_fork_in_child() {
  observer.recorder = nullptr;
  observer.attachment = 0;
  observer.mutex.unlock();
}

// LibTorch forbids adding or removing a callback while operators run, so ours are added at load,
// switched off, and never removed.
[[gnu::constructor]] void install_observer() {
  register_callbacks();
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

}  // namespace

void end_range(const at::RecordFunction& function, at::ObserverContext* context) {
  if (context == nullptr) {
    return;
  }
  auto& state = *static_cast<RangeContext*>(context);
  const std::int64_t end_ns = state.clock.now();
  if (state.fork_generation == fork_generation()) [[likely]] {
    state.recorder->end(state.range, end_ns,
                        state.thread_token != observer_locals.token || function.isAsync());
  }
}

void attach_observer(Recorder* recorder, bool with_shapes) {
  const std::scoped_lock lock(observer.mutex);
  observer.recorder = recorder;
  observer.with_shapes = with_shapes;
  observer.attachment = recorder != nullptr ? ++observer.last_token : 0;
}

void set_observing(bool observing) {
  // During exit LibTorch's own thread-local state is gone, and the recorder is switched off anyway.
  if (thread_is_exiting) {
    return;
  }
  const std::scoped_lock lock(observer.mutex);
  if (observer.enabled != at::INVALID_CALLBACK_HANDLE) {
    at::disableCallback(std::exchange(observer.enabled, at::INVALID_CALLBACK_HANDLE));
  }
  if (observing) {
    const std::size_t variant = observer.with_shapes ? 1 : 0;
    at::reenableCallback(observer.handles[variant]);
    if (!at::hasGlobalCallbacks()) {  // The program has called at::clearCallbacks().
      register_callbacks();
      at::reenableCallback(observer.handles[variant]);
    }
    observer.enabled = observer.handles[variant];
  }
}

std::shared_ptr<ThreadRecorder> observed_thread() {
  return is_attached(observer_locals) ? observer_locals.recorder->shared_from_this() : nullptr;
}

}  // namespace stepscope::detail
