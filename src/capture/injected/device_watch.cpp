#include "capture/injected/device_watch.h"

#include <ATen/record_function.h>

#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>

#include "base/run_protocol.h"
#include "capture/cupti/accelerator.h"
#include "capture/injected/process_run.h"
#include "capture/operators/callbacks.h"

namespace stepscope::injected {
namespace {

constinit detail::CallbackSwitch* device_callback = nullptr;

std::unique_ptr<at::ObserverContext> ask_for_device(const at::RecordFunction& /*function*/) {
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
