#pragma once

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
};

}  // namespace stepscope::detail
