#include "capture/kineto/open_ranges.h"

#include <ATen/record_function.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

namespace stepscope::detail {
namespace {

// Shared with each range, which may end on another thread or after the tracking has stopped.
struct RangeList {
  std::recursive_mutex mutex;
  std::vector<const at::RecordFunction*> ranges;
};

struct Tracked final : at::ObserverContext {
  std::shared_ptr<RangeList> list;
};

thread_local std::shared_ptr<RangeList> tracked_here;
constinit std::atomic<std::int64_t> ranges_begun_anywhere{0};

std::unique_ptr<at::ObserverContext> on_start(const at::RecordFunction& range) {
  ranges_begun_anywhere.fetch_add(1, std::memory_order_relaxed);
  // An async range ends on another thread, at any moment.
  if (!tracked_here || range.isAsync()) {
    return nullptr;
  }
  auto tracked = std::make_unique<Tracked>();
  tracked->list = tracked_here;
  const std::scoped_lock lock(tracked_here->mutex);
  tracked_here->ranges.push_back(&range);
  return tracked;
}

void on_end(const at::RecordFunction& range, at::ObserverContext* context) {
  if (context != nullptr) {
    RangeList& list = *static_cast<Tracked*>(context)->list;
    const std::scoped_lock lock(list.mutex);
    std::erase(list.ranges, &range);
  }
}

}  // namespace

OpenRanges::OpenRanges()
    : callback_(at::addThreadLocalCallback(at::RecordFunctionCallback(on_start, on_end))),
      begun_before_(ranges_begun_anywhere) {
  tracked_here = std::make_shared<RangeList>();
}

OpenRanges::~OpenRanges() {
  at::removeCallback(callback_);
  tracked_here.reset();
}

std::int64_t OpenRanges::begun() const {
  return ranges_begun_anywhere - begun_before_;
}

void OpenRanges::end_all() {  // NOLINT(readability-convert-member-functions-to-static)
  const std::scoped_lock lock(tracked_here->mutex);
  std::vector<const at::RecordFunction*>& ranges = tracked_here->ranges;
  while (!ranges.empty()) {
    // LibTorch lends observers a const view of an object that is not const.
    auto* range = const_cast<at::RecordFunction*>(ranges.back());
    ranges.pop_back();
    range->end();
  }
}

}  // namespace stepscope::detail
