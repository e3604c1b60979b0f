#include "capture/operators/allocator_watch.h"

#include <c10/core/CPUAllocator.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <new>
#include <stdexcept>

#include "capture/operators/observer.h"
#include "capture/operators/refusals.h"

namespace stepscope::detail {
namespace {

/// Blocks outlive any watch, and a storage remembers its allocator, so there is one for good. Data
/// and context stay the same pointer, as `raw_allocate` needs.
class WatchingAllocator final : public c10::Allocator {
 public:
  static WatchingAllocator& instance() {
    static auto* const allocator = new WatchingAllocator;
    return *allocator;
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    c10::DataPtr block;
    try {
      block = inner.load(std::memory_order_acquire)->allocate(bytes);
    } catch (...) {
      AllocatorWatch::report_refusal(bytes);  // Now, since unwinding frees what is alive.
      keep_refusal(bytes);
      throw;
    }
    const c10::DeleterFnPtr expected = inner_deleter;
    if (block && block.get() == block.get_context() &&
        block.compare_exchange_deleter(expected, release)) {
      report(block.get(), bytes);
    }
    return block;
  }

  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return release; }

  void copy_data(void* target, const void* source, std::size_t bytes) const override {
    default_copy_data(target, source, bytes);
  }

  static inline std::atomic<c10::Allocator*> inner{nullptr};
  static inline c10::DeleterFnPtr inner_deleter = nullptr;  ///< Set once, before `inner`.
  static inline std::atomic<bool> reports{false};

  static void release(void* block) {
    if (block != nullptr) {
      // Before the free, or another thread may get the address.
      report(block, 0);
    }
    inner_deleter(block);
  }

 private:
  static void report(void* block, std::size_t bytes) noexcept {
    try {
      if (reports.load(std::memory_order_relaxed)) {
        observe_allocation(block, static_cast<std::int64_t>(bytes));
      }
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
      // The program's block matters more than our note of it.
    }
  }
};

/// LibTorch ignores a priority below the last one, and does not say what that was.
void install(c10::Allocator* allocator) {
  for (int priority = 0; priority <= UINT8_MAX && c10::GetCPUAllocator() != allocator; ++priority) {
    c10::SetCPUAllocator(allocator, static_cast<std::uint8_t>(priority));
  }
}

void stop_watching() {
  WatchingAllocator::reports = false;
  if (c10::GetCPUAllocator() == &WatchingAllocator::instance()) {
    install(WatchingAllocator::inner);
  }
}

}  // namespace

AllocatorWatch::AllocatorWatch() {
  using Watching = WatchingAllocator;
  c10::Allocator* current = c10::GetCPUAllocator();
  if (current != &Watching::instance()) {
    // A second deleter could not be told from the first, and may lead back to ours.
    const c10::DeleterFnPtr deleter = current->raw_deleter();
    if (deleter == nullptr ||
        (Watching::inner_deleter != nullptr && deleter != Watching::inner_deleter)) {
      throw std::logic_error(
          "stepscope: profile_memory cannot watch the program's CPU allocator, which has no "
          "raw_deleter or was set after an earlier profile; leave it off, or use Engine::kineto");
    }
    if (Watching::inner_deleter == nullptr) {
      Watching::inner_deleter = deleter;
    }
    Watching::inner = current;
    install(&Watching::instance());
  }
  // A forked child records nothing until it starts a watch of its own.
  [[maybe_unused]] static const int stops_after_fork =
      pthread_atfork(nullptr, nullptr, stop_watching);
  Watching::reports = true;
}

AllocatorWatch::~AllocatorWatch() {
  stop_watching();
}

bool AllocatorWatch::follow(c10::DataPtr& block) {
  using Watching = WatchingAllocator;
  const c10::DeleterFnPtr expected = Watching::inner_deleter;
  return Watching::reports && block.get() == block.get_context() &&
         (block.get_deleter() == Watching::release ||
          block.compare_exchange_deleter(expected, Watching::release));
}

bool AllocatorWatch::is_allocators(const c10::DataPtr& block) {
  const c10::DeleterFnPtr deleter = block.get_deleter();
  return deleter == WatchingAllocator::release || deleter == WatchingAllocator::inner_deleter ||
         deleter == c10::GetCPUAllocator()->raw_deleter();
}

void AllocatorWatch::report_refusal(std::size_t bytes) noexcept try {
  if (WatchingAllocator::reports) {
    observe_note({.note = BlockNote::refused,
                  .bytes = static_cast<std::int64_t>(std::min<std::size_t>(bytes, INT64_MAX))});
  }
} catch (const std::bad_alloc&) {
  return;  // The program's own error must pass.
}

}  // namespace stepscope::detail
