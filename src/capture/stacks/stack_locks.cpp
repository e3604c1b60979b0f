#include "capture/stacks/stack_locks.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace stepscope::detail {
namespace {

constinit std::mutex code_lock;
constinit std::mutex names_lock;
constinit std::atomic<bool> are_locks_lost{false};
constinit thread_local int locks_held_for_fork = 0;

/// A library may fork while it is being loaded, and then holds a lock that our holder may wait for.
bool lock_patiently(std::mutex& mutex) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  while (!mutex.try_lock()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return true;
}

void lock_stacks_for_fork() {
  locks_held_for_fork = 0;
  if (!are_locks_lost && lock_patiently(names_lock)) {
    locks_held_for_fork = lock_patiently(code_lock) ? 2 : 1;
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
    unlock_stacks_after_fork();
  });
}

}  // namespace

std::mutex& code_mutex() {
  return code_lock;
}

std::mutex& names_mutex() {
  return names_lock;
}

void give_up_stacks() {
  are_locks_lost = true;
}

bool can_use_stacks() {
  return !are_locks_lost;
}

}  // namespace stepscope::detail
