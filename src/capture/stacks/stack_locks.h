#pragma once

#include <sys/types.h>

#include <atomic>
#include <future>
#include <mutex>

// The tables that explain stacks serve the whole process, and a forked child inherits them. So a
// fork waits for these locks, which also cover our use of the loader's lock and of cpptrace's.

namespace stepscope::detail {

/// A mutex that a fork can count on getting.
class StackMutex {
 public:
  void lock();
  void unlock() { mutex_.unlock(); }

  /// Goes ahead of other threads, and waits up to a minute while the holder does work, which on a
  /// busy machine may be many seconds. False if the holder is stuck: a library may fork while it is
  /// being loaded, and then has a lock that our holder waits for.
  bool lock_for_fork();
  /// In a child, which does not have their threads.
  void forget_other_forks() { waiting_forks_ = 0; }

 private:
  void note_holder();

  std::mutex mutex_;
  std::atomic<int> waiting_forks_{0};
  std::atomic<clockid_t> holders_clock_{0};  ///< Of its processor time.
};

/// For loaded code, unwind rules and Python's code objects. It is held briefly.
StackMutex& code_mutex();
/// For symbols and debug information, which may take a second to read. Take it first.
StackMutex& names_mutex();

/// False in the child of a fork that could not wait for the locks. They must not be taken there.
bool can_use_stacks();
/// Waits for another thread's work with stacks, which on a busy machine may take many seconds. It
/// gives stacks up only if that thread is stuck.
void await_or_give_up_stacks(const std::future<void>& work);
/// For a process that is ending, and cannot wait for a thread that may hold the locks.
void give_up_stacks();

}  // namespace stepscope::detail
