#include "capture/injected/device_watch.h"

#include <ATen/record_function.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>

#include "base/clock.h"
#include "base/run_protocol.h"
#include "capture/cupti/accelerator.h"
#include "capture/injected/process_run.h"
#include "capture/operators/callbacks.h"

namespace stepscope::injected {
namespace {

constinit detail::CallbackSwitch* device_callback = nullptr;

std::unique_ptr<at::ObserverContext> ask_for_device(const at::RecordFunction& /*function*/) {
  // Asking may take microseconds. Making a context takes far longer than this, so nothing is
  // missed.
  constexpr std::int64_t kAskEveryNs = 2'000'000;
  static constinit std::atomic<std::int64_t> asked_ns{0};
  const std::int64_t now_ns = detail::Clock::steady_now();
  if (now_ns - asked_ns.load(std::memory_order_relaxed) < kAskEveryNs) {
    return nullptr;
  }
  asked_ns.store(now_ns, std::memory_order_relaxed);
  if (detail::uses_device()) {
    attempt(own_process(), std::mem_fn(&InjectedRun::note_device));
  }
  return nullptr;
}

[[gnu::constructor]] void add_device_callback() {
  if (std::getenv(kOutputVariable) != nullptr) {
    device_callback = new detail::CallbackSwitch({at::RecordFunctionCallback(ask_for_device)});
  }
}

}  // namespace

void watch_for_device(bool watches) {
  if (device_callback != nullptr && detail::may_use_device()) {
    device_callback->choose(watches ? std::optional<std::size_t>(0) : std::nullopt);
  }
}

}  // namespace stepscope::injected
