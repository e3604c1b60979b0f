#include "capture/operators/callbacks.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

namespace stepscope::detail {
namespace {

constinit std::mutex switch_mutex;
constinit CallbackSwitch* latest_switch = nullptr;
constinit bool keeps_order = false;
constinit thread_local bool libtorch_thread_is_gone = false;

/// Made after LibTorch's own thread-local state, and so destroyed just before it.
struct LibTorchThreadWatch {
  LibTorchThreadWatch() { at::hasThreadLocalCallbacks(); }
  LibTorchThreadWatch(const LibTorchThreadWatch&) = delete;
  LibTorchThreadWatch& operator=(const LibTorchThreadWatch&) = delete;
  ~LibTorchThreadWatch() { libtorch_thread_is_gone = true; }
};

void switch_off(at::CallbackHandle handle) {
  keeps_order ? at::disableCallback(handle) : at::removeCallback(handle);
}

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
    : variants_(std::move(variants)),
      handles_(variants_.size()),
      earlier_(std::exchange(latest_switch, this)) {
  if (keeps_order) {
    add_to_libtorch();
  }
  if (earlier_ == nullptr) {
    // LibTorch makes its list at the first use. Made now, it outlives our exit handlers.
    at::hasGlobalCallbacks();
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
  if (variant == chosen_ && (!variant || at::hasGlobalCallbacks())) {
    return;
  }
  // A program may have called at::clearCallbacks(), and LibTorch warns of a handle that it lacks.
  if (const auto previous = std::exchange(chosen_, variant); previous && at::hasGlobalCallbacks()) {
    switch_off(handles_[*previous]);
  }
  if (!variant) {
    return;
  }
  if (!keeps_order) {
    handles_[*variant] = at::addGlobalCallback(variants_[*variant]);
    return;
  }
  at::reenableCallback(handles_[*variant]);
  if (!at::hasGlobalCallbacks()) {
    add_all_to_libtorch();
  }
}

void CallbackSwitch::keep_order() {
  const std::scoped_lock lock(switch_mutex);
  for (const CallbackSwitch* each = latest_switch; each != nullptr; each = each->earlier_) {
    if (each->chosen_) {
      switch_off(each->handles_[*each->chosen_]);
    }
  }
  keeps_order = true;
  add_all_to_libtorch();
}

/// Another thread may have held LibTorch's lock at the fork. So a new thread does the switching,
/// and is given up on.
void CallbackSwitch::switch_all_off() {
  std::vector<at::CallbackHandle> handles;
  std::unique_lock lock(switch_mutex);
  for (CallbackSwitch* each = latest_switch; each != nullptr; each = each->earlier_) {
    if (const std::optional<std::size_t> chosen = std::exchange(each->chosen_, std::nullopt)) {
      handles.push_back(each->handles_[*chosen]);
    }
  }
  lock.unlock();
  std::packaged_task<void()> disable([handles] { std::ranges::for_each(handles, switch_off); });
  const std::future<void> disabled = disable.get_future();
  std::thread(std::move(disable)).detach();
  disabled.wait_for(std::chrono::milliseconds(100));
}

void CallbackSwitch::add_all_to_libtorch() {
  std::vector<CallbackSwitch*> all;
  for (CallbackSwitch* each = latest_switch; each != nullptr; each = each->earlier_) {
    all.push_back(each);
  }
  std::for_each(all.rbegin(), all.rend(), std::mem_fn(&CallbackSwitch::add_to_libtorch));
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
