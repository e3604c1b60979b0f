#include "capture/injected/data_writes.h"

#include <ATen/core/ivalue.h>

#include <memory>
#include <string_view>

#include "capture/injected/process_run.h"
#include "capture/injected/thread_watch.h"
#include "capture/operators/callbacks.h"
#include "capture/operators/observer.h"
#include "model/roles.h"

namespace stepscope::injected {
namespace {

constinit detail::CallbackSwitch* write_callback = nullptr;
constinit thread_local ThreadWatch write_watch;
constinit thread_local bool is_in_write = false;

struct DataWrite final : at::ObserverContext {
  OptimizerId parameter = 0;
  std::int64_t start_ns = 0;
};

/// What stands for the parameter whose `.data` the operator changes, or 0.
OptimizerId parameter_changed_by(const at::RecordFunction& function) {
  const std::string_view name = function.name();
  const c10::ArrayRef<const c10::IValue> inputs = detail::own_inputs(function);
  if (inputs.empty() || !inputs.front().isTensor() || !inputs.front().toTensor().defined()) {
    return 0;
  }
  const at::Tensor& tensor = inputs.front().toTensor();
  if (name == "aten::_has_compatible_shallow_copy_type") {  // All that an assignment runs.
    return tensor.requires_grad() ? reinterpret_cast<OptimizerId>(tensor.unsafeGetTensorImpl()) : 0;
  }
  // `.data` shares its tensor's storage, and unlike a view does not know of that tensor. What is
  // zeroed is a gradient.
  const bool is_data = detail::writes_in_place(name) && name != "aten::zero_" &&
                       tensor.has_storage() && !tensor.requires_grad() &&
                       tensor.storage().use_count() > 1 && !tensor.is_view();
  return is_data ? reinterpret_cast<OptimizerId>(tensor.storage().unsafeGetStorageImpl()) : 0;
}

std::unique_ptr<at::ObserverContext> on_possible_write(const at::RecordFunction& function) {
  if (!write_watch.is_on() || is_in_write) {
    return nullptr;
  }
  if (detail::is_model_operator(function.name())) {
    watch_data_writes(false);
    return nullptr;
  }
  const OptimizerId parameter = parameter_changed_by(function);
  if (parameter == 0) {
    return nullptr;
  }
  is_in_write = true;
  auto write = std::make_unique<DataWrite>();
  write->parameter = parameter;
  write->start_ns =
      start_of_new_range(detail::observed_thread().get(), detail::Clock::calibrated().now());
  return write;
}

void on_write_end(const at::RecordFunction& /*function*/, at::ObserverContext* context) {
  if (context == nullptr) {
    return;
  }
  is_in_write = false;
  const auto& write = *static_cast<const DataWrite*>(context);
  attempt(own_process(), [&](InjectedRun& run) {
    run.with_steps([&](StepFinder& steps) {
      steps.end_data_write(write.parameter, {write.start_ns, detail::Clock::calibrated().now()});
    });
  });
}

}  // namespace

void prepare_for_data_writes() {
  // It is switched on after the profiler's callbacks, so those have logged the write's start and
  // end.
  write_callback = new detail::CallbackSwitch(
      {at::RecordFunctionCallback(on_possible_write, on_write_end).needsInputs(true)});
}

void watch_data_writes(bool watches) {
  write_watch.set(watches, write_callback);
}

}  // namespace stepscope::injected
