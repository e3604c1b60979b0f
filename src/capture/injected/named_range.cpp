#include "capture/injected/named_range.h"

#include <ATen/record_function.h>

#include <atomic>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <utility>

#include "base/run_protocol.h"
#include "capture/operators/callbacks.h"

namespace stepscope::injected {
namespace {

struct Watched {
  std::string name;
  bool is_prefix;
  bool are_requests;
  RangeEnd (*on_start)();
  detail::CallbackSwitch* on_operators = nullptr;
  std::atomic<bool> is_users_range{false};
};

Watched* watched = nullptr;  // Never destroyed, since operators may run during exit.
// For requests. These come before the profiler's callbacks.
constinit detail::CallbackSwitch* early_on_ranges = nullptr;
constinit detail::CallbackSwitch* early_on_operators = nullptr;
/// On its way from the callback before the profiler's to the one after it.
constinit thread_local at::ObserverContext* begun_early = nullptr;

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
    early_on_operators->choose(std::nullopt);
    watched->on_operators->choose(std::nullopt);
  }
  auto range = std::make_unique<OpenRange>();
  if (!watched->are_requests || function.scope() != at::RecordScope::USER_SCOPE) {
    thread_local const auto is_inside = std::make_shared<std::atomic<bool>>(false);
    if (is_inside->exchange(true)) {
      return nullptr;
    }
    range->is_inside = is_inside;
  }
  range->on_end = watched->on_start();
  return range;
}

std::unique_ptr<at::ObserverContext> begin_early(const at::RecordFunction& function) {
  begun_early = on_range_start(function).release();
  return nullptr;
}

std::unique_ptr<at::ObserverContext> take_begun_early(const at::RecordFunction& /*function*/) {
  return std::unique_ptr<at::ObserverContext>(std::exchange(begun_early, nullptr));
}

at::RecordFunctionCallback for_ranges(at::RecordFunctionCallback callback) {
  return callback.scopes({at::RecordScope::USER_SCOPE});
}

at::RecordFunctionCallback for_operators(at::RecordFunctionCallback callback) {
  using at::RecordScope;
  return callback.scopes({RecordScope::FUNCTION, RecordScope::BACKWARD_FUNCTION,
                          RecordScope::TORCHSCRIPT_FUNCTION, RecordScope::STATIC_RUNTIME_OP,
                          RecordScope::STATIC_RUNTIME_MODEL});
}

/// Callbacks run in the order of adding, and this constructor runs before the profiler's.
[[gnu::constructor(1000)]] void add_early_callbacks() {
  if (std::getenv(kOutputVariable) != nullptr) {
    const at::RecordFunctionCallback callback(begin_early);
    early_on_ranges = new detail::CallbackSwitch({for_ranges(callback)});
    early_on_operators = new detail::CallbackSwitch({for_operators(callback)});
  }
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

void watch_named_range(const std::string& name, bool are_requests, RangeEnd (*on_start)()) {
  const bool is_prefix = name.ends_with('*');
  watched = new Watched{.name = name.substr(0, name.size() - (is_prefix ? 1 : 0)),
                        .is_prefix = is_prefix,
                        .are_requests = are_requests,
                        .on_start = on_start};
  detail::CallbackSwitch::keep_order();
  // These come after the profiler's, so that has logged the range's start and end.
  const at::RecordFunctionCallback callback(are_requests ? take_begun_early : on_range_start,
                                            on_range_end);
  at::addGlobalCallback(for_ranges(callback));
  watched->on_operators = new detail::CallbackSwitch({for_operators(callback)});
  watched->on_operators->choose(0);
  if (are_requests) {
    early_on_ranges->choose(0);
    early_on_operators->choose(0);
  }
}

}  // namespace stepscope::injected
