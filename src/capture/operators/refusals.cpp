#include "capture/operators/refusals.h"

#include <dlfcn.h>
#include <stepscope/export.h>

#include <atomic>
#include <new>

#include "capture/stacks/own_stack.h"

namespace stepscope::detail {
namespace {

/// Owned. Whoever takes it out deletes it.
constinit std::atomic<HostRefusal*> latest_refusal{nullptr};

}  // namespace

void keep_refusal(std::size_t bytes) noexcept try {
  delete latest_refusal.exchange(new HostRefusal{.bytes = bytes, .site = own_call_site()});
} catch (const std::bad_alloc&) {
  return;  // The program's own error must pass.
}

std::optional<HostRefusal> take_refusal() {
  if (latest_refusal.load(std::memory_order_relaxed) == nullptr) [[likely]] {
    return std::nullopt;
  }
  const std::unique_ptr<HostRefusal> refusal(latest_refusal.exchange(nullptr));
  return refusal ? std::optional(*refusal) : std::nullopt;
}

// LibTorch's allocator calls this function of its own before it throws. Standing in for it costs
// nothing until then, unlike wrapping the allocator. The loader picks ours in a program that is
// linked with stepscope before LibTorch, as CMake links it.
#define STEPSCOPE_REFUSAL_SYMBOL "_ZN3c1025ProfiledCPUMemoryReporter11OutOfMemoryEm"
// NOLINTNEXTLINE(misc-use-internal-linkage): the loader finds it by its symbol.
STEPSCOPE_API void hear_of_refusal(void* reporter, std::size_t bytes) asm(STEPSCOPE_REFUSAL_SYMBOL);

void hear_of_refusal(void* reporter, std::size_t bytes) {
  keep_refusal(bytes);
  if (void* original = ::dlsym(RTLD_NEXT, STEPSCOPE_REFUSAL_SYMBOL)) {
    reinterpret_cast<decltype(&hear_of_refusal)>(original)(reporter, bytes);
  }
}

}  // namespace stepscope::detail
