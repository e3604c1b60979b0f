#pragma once

#include <cstddef>
#include <new>

namespace stepscope::detail {

/// One thread's freed contexts, all of one size, so that an operator allocates nothing. It has no
/// destructor, so that a thread-local one needs no check that it was constructed.
class SpareContexts {
 public:
  /// Nothing is kept until then. The caller must see to `close`.
  void open() {
    constexpr int kDeepestUsualNesting = 64;
    room_ = kDeepestUsualNesting;
  }

  void close() {
    while (void* context = first_) {
      first_ = *static_cast<void**>(context);
      ::operator delete(context);
    }
    room_ = 0;
  }

  [[gnu::always_inline]] void* take(std::size_t size) {
    void* context = first_;
    if (context == nullptr) [[unlikely]] {
      return ::operator new(size);
    }
    first_ = *static_cast<void**>(context);
    ++room_;
    return context;
  }

  [[gnu::always_inline]] void give_back(void* context) noexcept {
    if (room_ == 0) [[unlikely]] {
      ::operator delete(context);
      return;
    }
    *static_cast<void**>(context) = first_;
    first_ = context;
    --room_;
  }

 private:
  void* first_ = nullptr;
  int room_ = 0;
};

}  // namespace stepscope::detail
