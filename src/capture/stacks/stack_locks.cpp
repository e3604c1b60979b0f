#include "capture/stacks/stack_locks.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <thread>

namespace stepscope::detail {
namespace {

constinit StackMutex code_lock;
constinit StackMutex names_lock;
constinit std::atomic<bool> are_locks_lost{false};
constinit thread_local int locks_held_for_fork = 0;

void pause_briefly() {
  std::this_thread::sleep_for(std::chrono::microseconds(50));
}

void lock_stacks_for_fork() {
  locks_held_for_fork = 0;
  if (!are_locks_lost && names_lock.lock_for_fork()) {
    locks_held_for_fork = code_lock.lock_for_fork() ? 2 : 1;
  }
}

void unlock_stacks_after_fork() {
  if (locks_held_for_fork == 2) {
    code_lock.unlock();
  }
  if (locks_held_for_fork > 0) {
    names_lock.unlock();
  }
}

[[gnu::constructor]] void guard_stacks_against_forks() {
  pthread_atfork(lock_stacks_for_fork, unlock_stacks_after_fork, [] {
    are_locks_lost = locks_held_for_fork < 2;
    code_lock.forget_other_forks();
    names_lock.forget_other_forks();
    unlock_stacks_after_fork();
  });
}

}  // namespace

void StackMutex::lock() {
  // A thread that names frame after frame would take the lock again before a fork could.
  while (waiting_forks_.load(std::memory_order_relaxed) > 0) {
    pause_briefly();
  }
  mutex_.lock();
  note_holder();
}

bool StackMutex::lock_for_fork() {
  constexpr std::chrono::seconds kStuckAfter(5);
  // A holder that is stuck may still run signal handlers, or be this very thread inside one.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  ++waiting_forks_;
  auto last_progress = std::chrono::steady_clock::now();
  timespec seen{};
  bool is_locked = mutex_.try_lock();
  while (!is_locked &&
         std::chrono::steady_clock::now() < std::min(last_progress + kStuckAfter, deadline)) {
    pause_briefly();
    is_locked = mutex_.try_lock();
    if (timespec used{}; ::clock_gettime(holders_clock_, &used) == 0 &&
                         (used.tv_sec != seen.tv_sec || used.tv_nsec != seen.tv_nsec)) {
      seen = used;
      last_progress = std::chrono::steady_clock::now();
    }
  }
  if (is_locked) {
    note_holder();
  }
  --waiting_forks_;
  return is_locked;
}

void StackMutex::note_holder() {
  if (clockid_t clock{}; ::pthread_getcpuclockid(::pthread_self(), &clock) == 0) {
    holders_clock_.store(clock, std::memory_order_relaxed);
  }
}

StackMutex& code_mutex() {
  return code_lock;
}

StackMutex& names_mutex() {
  return names_lock;
}

void await_or_give_up_stacks(const std::future<void>& work) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (work.wait_for(std::chrono::seconds(1)) == std::future_status::timeout) {
    lock_stacks_for_fork();
    const bool is_stuck = locks_held_for_fork < 2 || std::chrono::steady_clock::now() > deadline;
    unlock_stacks_after_fork();
    if (is_stuck) {
      give_up_stacks();
      return;
    }
  }
}

void give_up_stacks() {
  are_locks_lost = true;
}

bool can_use_stacks() {
  return !are_locks_lost;
}

}  // namespace stepscope::detail
