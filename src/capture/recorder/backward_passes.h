#pragma once

#include <atomic>
#include <cstdint>

namespace stepscope::detail {

/// Lets the loop's thread and the autograd engine's threads tell one backward pass from the next.
class BackwardPasses {
 public:
  /// For each node. Returns the number of its pass.
  std::uint32_t enter() {
    const std::uint32_t count = count_.load(std::memory_order_relaxed);
    if (count % 2 == 0) {
      count_.store(count + 1, std::memory_order_relaxed);
    }
    return count | 1U;
  }

  /// When the loop's thread has gone on.
  void leave() {
    count_.store((count_.load(std::memory_order_relaxed) + 1) & ~1U, std::memory_order_relaxed);
  }

  [[nodiscard]] bool is_open() const { return count_.load(std::memory_order_relaxed) % 2 != 0; }

 private:
  std::atomic<std::uint32_t> count_{0};
};

}  // namespace stepscope::detail
