#include "support/allocation_watch.h"

#include <cstdlib>
#include <new>

thread_local void (*test::on_allocation)() = nullptr;

void* operator new(std::size_t size) {
  if (test::on_allocation != nullptr) {
    test::on_allocation();
  }
  void* const memory = std::malloc(size == 0 ? 1 : size);
  return memory != nullptr ? memory : throw std::bad_alloc();
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}
