#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace stepscope::detail {

/// For data that one thread uses all the time and others only at a step's end or for a snapshot.
/// Uncontended, it costs one atomic exchange, where a mutex costs two and two calls.
class SpinLock {
 public:
  void lock() {
    if (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait_and_lock();
    }
  }

  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void wait_and_lock() {
    constexpr int kSpins = 2000;
    int tries = 0;
    while (locked_.load(std::memory_order_relaxed) ||
           locked_.exchange(true, std::memory_order_acquire)) {
      if (++tries > kSpins) {
        // The holder is probably not running. Sleep, since a yield can cost a whole time slice.
        std::this_thread::sleep_for(std::chrono::microseconds(1));
      }
    }
  }

  std::atomic<bool> locked_{false};
};

}  // namespace stepscope::detail
