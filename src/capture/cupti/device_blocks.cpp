#include "capture/cupti/device_blocks.h"

#include <cstdint>
#include <map>
#include <mutex>
#include <unordered_set>
#include <utility>

#ifdef STEPSCOPE_CUDA_ALLOCATOR
#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>
#endif

#include "base/clock.h"
#include "capture/cupti/accelerator.h"
#include "capture/session/process.h"

namespace stepscope::detail {
namespace {

struct Watch {
  bool is_on = false;
  bool is_recording = false;
  Clock clock{};
  std::unordered_set<std::int64_t> alive{};
  std::map<std::int64_t, std::int64_t> alive_bytes{};  ///< By device.
  std::vector<AllocationRecord> records{};
};

constinit std::mutex mutex;

/// Never destroyed, since tensors are freed during exit.
Watch& watch() {
  static auto* const only = new Watch;
  return *only;
}

#ifdef STEPSCOPE_CUDA_ALLOCATOR

namespace caching = c10::cuda::CUDACachingAllocator;

void note(AllocationRecord block) {
  constexpr std::size_t kMostWaiting = std::size_t{1} << 20U;
  thread_local const std::int64_t thread = current_thread_id();
  const std::scoped_lock lock(mutex);
  Watch& state = watch();
  if (!state.is_on) {
    return;
  }
  const bool is_known = block.bytes > 0
                            ? state.is_recording && state.alive.insert(block.address).second
                            : state.alive.erase(block.address) > 0;
  block.total_allocated = state.alive_bytes[block.device] += is_known ? block.bytes : 0;
  if (state.is_recording && state.records.size() < kMostWaiting) {
    block.time_ns = state.clock.now();
    block.thread = thread;
    state.records.push_back(block);
  }
}

/// The allocator cannot take a tracker back, so there is one for good.
bool attach_tracker() {
  at::globalContext().lazyInitDevice(c10::kCUDA);
  caching::attachAllocatorTraceTracker([](const auto& entry) {
    using Entry = std::remove_cvref_t<decltype(entry)>;
    if (entry.action_ == Entry::ALLOC || entry.action_ == Entry::FREE_REQUESTED) {
      const auto bytes = static_cast<std::int64_t>(entry.size_);
      note({.bytes = entry.action_ == Entry::ALLOC ? bytes : -bytes,
            .address = static_cast<std::int64_t>(entry.addr_),
            .device = entry.device_});
    }
  });
  return true;
}

#else

bool attach_tracker() {
  return false;
}

#endif

}  // namespace

bool watch_device_blocks() {
  if (!libtorch_has_device(ProfilerActivity::cuda)) {
    return false;
  }
  static const bool is_attached = attach_tracker();
  const Clock clock = Clock::calibrated();
  const std::scoped_lock lock(mutex);
  watch() = {.is_on = is_attached, .clock = clock};
  return is_attached;
}

void stop_watching_device_blocks() {
  const std::scoped_lock lock(mutex);
  watch() = {};
}

void follow_device_block(std::int64_t device, std::int64_t address, std::int64_t bytes) {
  const std::scoped_lock lock(mutex);
  if (Watch& state = watch(); state.is_on && state.alive.insert(address).second) {
    state.alive_bytes[device] += bytes;
  }
}

void record_device_blocks(bool recording) {
  const std::scoped_lock lock(mutex);
  watch().is_recording = recording;
}

std::vector<AllocationRecord> take_device_blocks() {
  const std::scoped_lock lock(mutex);
  return std::exchange(watch().records, {});
}

}  // namespace stepscope::detail
