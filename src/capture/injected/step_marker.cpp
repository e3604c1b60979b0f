#include "capture/injected/step_marker.h"

#include <ATen/record_function.h>

#include <cstdint>
#include <mutex>
#include <set>
#include <string_view>

#include "capture/session/process.h"

namespace stepscope::injected {
namespace {

struct Marker {
  std::string name;
  bool is_prefix;
  void (*on_end)();
  /// Under `fork_safe_mutex`. Not thread-local, since a range may end on another thread.
  std::set<std::uint64_t> threads_inside{};
};

Marker* marker = nullptr;  // Never destroyed, since operators may run during exit.

std::unique_ptr<at::ObserverContext> on_range_start(const at::RecordFunction& function) {
  const std::string_view name = function.name();
  if (marker->is_prefix ? !name.starts_with(marker->name) : name != marker->name) [[likely]] {
    return nullptr;
  }
  struct Outermost final : at::ObserverContext {};
  const std::scoped_lock lock(detail::fork_safe_mutex());
  return marker->threads_inside.insert(function.threadId()).second ? std::make_unique<Outermost>()
                                                                   : nullptr;
}

void on_range_end(const at::RecordFunction& function, at::ObserverContext* outermost) {
  if (outermost == nullptr) [[likely]] {
    return;
  }
  std::unique_lock lock(detail::fork_safe_mutex());
  marker->threads_inside.erase(function.threadId());
  lock.unlock();
  marker->on_end();
}

}  // namespace

void watch_step_marker(const std::string& name, void (*on_end)()) {
  const bool is_prefix = name.ends_with('*');
  marker = new Marker{.name = name.substr(0, name.size() - (is_prefix ? 1 : 0)),
                      .is_prefix = is_prefix,
                      .on_end = on_end};
  // Callbacks run in the order of adding, so the profiler has counted the marker in its own step.
  at::addGlobalCallback(at::RecordFunctionCallback(on_range_start, on_range_end));
}

}  // namespace stepscope::injected
