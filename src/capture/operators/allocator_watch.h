#pragma once

#include <cstddef>

namespace c10 {
class DataPtr;
}

namespace stepscope::detail {

/// While it lives, the blocks of LibTorch's host allocator are reported to the observer's recorder,
/// from every thread. One may live at a time.
class AllocatorWatch {
 public:
  /// Throws `std::logic_error` if the program's own allocator cannot be watched.
  AllocatorWatch();
  AllocatorWatch(const AllocatorWatch&) = delete;
  AllocatorWatch& operator=(const AllocatorWatch&) = delete;
  ~AllocatorWatch();

  /// Has a block's free reported, even if the block is older than the watch. False if no watch
  /// lives, or the block is not the allocator's.
  static bool follow(c10::DataPtr& block);
  /// Whether the host allocator made a block, unlike NumPy's or a mapped file's.
  static bool is_allocators(const c10::DataPtr& block);
  /// Notes that the allocator could not give a block, if a watch lives.
  static void report_refusal(std::size_t bytes) noexcept;
};

}  // namespace stepscope::detail
