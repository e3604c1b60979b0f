#include "capture/injected/data_writes.h"

#include <ATen/core/ivalue.h>

#include <memory>
#include <utility>

#include "capture/injected/process_run.h"
#include "capture/operators/callbacks.h"
#include "capture/operators/observer.h"
#include "model/roles.h"

namespace stepscope::injected {
namespace {

constinit detail::CallbackSwitch* write_callback = nullptr;
constinit thread_local bool watches_writes = false;
constinit thread_local bool is_in_write = false;

struct DataWrite final : at::ObserverContext {
  OptimizerId storage = 0;
  std::int64_t start_ns = 0;
};

/// `.data` shares its tensor's storage, and unlike a view does not know of that tensor.
OptimizerId storage_if_data(const c10::IValue& input) {
  if (!input.isTensor()) {
    return 0;
  }
  const at::Tensor& tensor = input.toTensor();
  const bool is_data = tensor.defined() && tensor.has_storage() && !tensor.requires_grad() &&
                       tensor.storage().use_count() > 1 && !tensor.is_view();
  return is_data ? reinterpret_cast<OptimizerId>(tensor.storage().unsafeGetStorageImpl()) : 0;
}

std::unique_ptr<at::ObserverContext> on_possible_write(const at::RecordFunction& function) {
  if (!watches_writes || is_in_write) {
    return nullptr;
  }
  if (detail::is_model_operator(function.name())) {
    watch_data_writes(false);
    return nullptr;
  }
  const bool writes = detail::writes_in_place(function.name()) && !function.inputs().empty();
  const OptimizerId storage = writes ? storage_if_data(function.inputs().front()) : 0;
  if (storage == 0) {
    return nullptr;
  }
  is_in_write = true;
  auto write = std::make_unique<DataWrite>();
  write->storage = storage;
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
      steps.end_data_write(write.storage, {write.start_ns, detail::Clock::calibrated().now()});
    });
  });
}

}  // namespace

void prepare_for_data_writes() {
  // Added after the profiler's callbacks, so those have logged the write's start and end.
  write_callback = new detail::CallbackSwitch(
      {at::RecordFunctionCallback(on_possible_write, on_write_end).needsInputs(true)});
}

void watch_data_writes(bool watches) {
  // In a forked child that is not profiled, switching could wait for a lock that nobody frees.
  if (std::exchange(watches_writes, watches) != watches && own_process() != nullptr) {
    write_callback->choose(watches ? std::optional<std::size_t>(0) : std::nullopt);
  }
}

}  // namespace stepscope::injected
