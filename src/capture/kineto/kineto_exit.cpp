#include "capture/kineto/kineto_exit.h"

#include <torch/csrc/autograd/profiler_kineto.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <optional>

#include "capture/session/process.h"

namespace stepscope::detail {
namespace {

struct ThreadExitWatch {
  void (*on_thread_exit)() = nullptr;

  ThreadExitWatch() = default;
  ThreadExitWatch(const ThreadExitWatch&) = delete;
  ThreadExitWatch& operator=(const ThreadExitWatch&) = delete;
  ~ThreadExitWatch() {
    if (on_thread_exit != nullptr) {
      on_thread_exit();
    }
    // Still set in a forked child, which has the window but not the session.
    if (on_thread_exit != nullptr && torch::profiler::impl::profilerEnabled()) {
      torch::autograd::profiler::disableProfiler();
    }
  }
};

std::optional<int> child_exit_status;

// This library depends on LibTorch, so its destructors run first.
[[gnu::destructor]] void end_child_before_libtorch() {
  if (child_exit_status) {
    std::cout.flush();
    std::fflush(nullptr);
    ::_exit(*child_exit_status);
  }
}

}  // namespace

void watch_thread_exit(void (*on_thread_exit)()) {
  thread_local ThreadExitWatch watch;  // Made after LibTorch's state, so destroyed before it.
  watch.on_thread_exit = on_thread_exit;
}

void let_forked_children_exit() {
  static const std::uint32_t first_user = fork_generation();
  static const bool in_python = is_python_process();
  [[maybe_unused]] static const int registered = ::on_exit(
      [](int status, void* /*argument*/) {
        if (fork_generation() != first_user) {
          child_exit_status = status;
        }
        // Python loads LibTorch after main begins, which moves its destructors up among the exit
        // handlers. Python's own have run by now.
        if (in_python) {
          end_child_before_libtorch();
        }
      },
      nullptr);
}

}  // namespace stepscope::detail
