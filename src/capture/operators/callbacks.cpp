#include "capture/operators/callbacks.h"

#include <pthread.h>

#include <mutex>
#include <utility>

namespace stepscope::detail {
namespace {

constinit std::mutex switch_mutex;
constinit CallbackSwitch* latest_switch = nullptr;
constinit thread_local bool libtorch_thread_is_gone = false;

/// Made after LibTorch's own thread-local state, and so destroyed just before it.
struct LibTorchThreadWatch {
  LibTorchThreadWatch() { at::hasThreadLocalCallbacks(); }
  LibTorchThreadWatch(const LibTorchThreadWatch&) = delete;
  LibTorchThreadWatch& operator=(const LibTorchThreadWatch&) = delete;
  ~LibTorchThreadWatch() { libtorch_thread_is_gone = true; }
};

void lock_for_fork() {
  switch_mutex.lock();
  // After a switch, a thread's next operator takes a lock inside LibTorch that another thread may
  // hold at the fork. Taking it now spares the child.
  at::getStepCallbacksUnlessEmpty(at::RecordScope::FUNCTION);
}

void unlock_after_fork() {
  switch_mutex.unlock();
}

}  // namespace

CallbackSwitch::CallbackSwitch(std::vector<at::RecordFunctionCallback> variants)
    : variants_(std::move(variants)), earlier_(std::exchange(latest_switch, this)) {
  add_to_libtorch();
  if (earlier_ == nullptr) {
    pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);
  }
}

void CallbackSwitch::choose(std::optional<std::size_t> variant) {
  // During exit LibTorch cannot be called from this thread, and recording is off anyway.
  if (libtorch_thread_is_gone) {
    return;
  }
  thread_local const LibTorchThreadWatch watch;
  const std::scoped_lock lock(switch_mutex);
  if (const std::optional<std::size_t> previous = std::exchange(chosen_, variant)) {
    at::disableCallback(handles_[*previous]);
  }
  if (!variant) {
    return;
  }
  at::reenableCallback(handles_[*variant]);
  if (!at::hasGlobalCallbacks()) {  // The program has called at::clearCallbacks().
    for (CallbackSwitch* each = latest_switch; each != nullptr; each = each->earlier_) {
      each->add_to_libtorch();
    }
  }
}

void CallbackSwitch::add_to_libtorch() {
  handles_.clear();
  for (const at::RecordFunctionCallback& variant : variants_) {
    handles_.push_back(at::addGlobalCallback(variant));
    if (chosen_ != handles_.size() - 1) {
      at::disableCallback(handles_.back());
    }
  }
}

}  // namespace stepscope::detail
