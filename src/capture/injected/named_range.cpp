#include "capture/injected/named_range.h"

#include <ATen/record_function.h>

#include <atomic>
#include <memory>
#include <string_view>
#include <utility>

#include "capture/operators/callbacks.h"

namespace stepscope::injected {
namespace {

struct Watched {
  std::string name;
  bool is_prefix;
  bool ranges_overlap;
  RangeEnd (*on_start)();
  detail::CallbackSwitch* on_operators = nullptr;
  std::atomic<bool> is_users_range{false};
};

Watched* watched = nullptr;  // Never destroyed, since operators may run during exit.

struct OpenRange final : at::ObserverContext {
  RangeEnd on_end;
  std::uint64_t thread = at::RecordFunction::currentThreadId();
  /// Shared with its thread, since a range may end on another, and after its own has exited.
  std::shared_ptr<std::atomic<bool>> is_inside;
};

std::unique_ptr<at::ObserverContext> on_range_start(const at::RecordFunction& function) {
  const std::string_view name = function.name();
  if (watched->is_prefix ? !name.starts_with(watched->name) : name != watched->name) [[likely]] {
    return nullptr;
  }
  // Now that it is known to be no operator, operators need not pay for a callback.
  if (function.scope() == at::RecordScope::USER_SCOPE && !watched->is_users_range.exchange(true)) {
    watched->on_operators->choose(std::nullopt);
  }
  auto range = std::make_unique<OpenRange>();
  if (!watched->ranges_overlap || function.scope() != at::RecordScope::USER_SCOPE) {
    thread_local const auto is_inside = std::make_shared<std::atomic<bool>>(false);
    if (is_inside->exchange(true)) {
      return nullptr;
    }
    range->is_inside = is_inside;
  }
  range->on_end = watched->on_start();
  return range;
}

void on_range_end(const at::RecordFunction& /*function*/, at::ObserverContext* context) {
  if (context == nullptr) [[likely]] {
    return;
  }
  auto& range = *static_cast<OpenRange*>(context);
  if (range.is_inside) {
    *range.is_inside = false;
  }
  if (const RangeEnd on_end = std::move(range.on_end)) {
    on_end(range.thread != at::RecordFunction::currentThreadId());
  }
}

}  // namespace

void watch_named_range(const std::string& name, bool ranges_overlap, RangeEnd (*on_start)()) {
  const bool is_prefix = name.ends_with('*');
  watched = new Watched{.name = name.substr(0, name.size() - (is_prefix ? 1 : 0)),
                        .is_prefix = is_prefix,
                        .ranges_overlap = ranges_overlap,
                        .on_start = on_start};
  // Callbacks run in the order of adding, so the profiler has logged the range's start and end.
  using at::RecordScope;
  at::RecordFunctionCallback callback(on_range_start, on_range_end);
  at::addGlobalCallback(callback.scopes({RecordScope::USER_SCOPE}));
  watched->on_operators = new detail::CallbackSwitch({callback.scopes(
      {RecordScope::FUNCTION, RecordScope::BACKWARD_FUNCTION, RecordScope::TORCHSCRIPT_FUNCTION,
       RecordScope::STATIC_RUNTIME_OP, RecordScope::STATIC_RUNTIME_MODEL})});
  watched->on_operators->choose(0);
}

}  // namespace stepscope::injected
