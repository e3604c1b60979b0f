#pragma once

// LibTorch's profiler turns two ordinary ways of ending into a crash and a hang.

namespace stepscope::detail {

/// It crashes if a thread ends, or `main` returns, while it is on. Call this after switching it
/// on: `on_thread_exit` then runs while LibTorch's thread-local state still works. Null cancels.
void watch_thread_exit(void (*on_thread_exit)());

/// Once it has been used, a forked child that calls `exit()` waits for ever in one of LibTorch's
/// static destructors, for a thread that only the parent has. After this call, such a child runs
/// the program's own exit handlers, flushes its streams, and ends before LibTorch's destructors.
void let_forked_children_exit();

}  // namespace stepscope::detail
