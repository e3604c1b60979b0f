#include "capture/kineto/tensor_notes.h"

#include <ATen/record_function.h>
#include <torch/csrc/profiler/collection.h>

#include <mutex>
#include <utility>
#include <variant>

#include "capture/kineto/kineto_tree.h"
#include "capture/operators/callbacks.h"
#include "capture/operators/observed_call.h"
#include "capture/session/process.h"

namespace stepscope::detail {

/// Its fields are under `fork_safe_mutex`.
struct TensorNoteTaker::Notebook {
  std::shared_ptr<const ParameterMap> parameters{};
  std::unordered_map<at::RecordFunctionHandle, TensorNote> by_handle{};
  std::uint32_t process = fork_generation();
};

namespace {

/// Under `fork_safe_mutex`. A thread that was handed work may have the callback after it is null.
constinit TensorNoteTaker::Notebook* open_notebook = nullptr;

std::unique_ptr<at::ObserverContext> take_note(const at::RecordFunction& function) {
  ObserverSettings settings;
  std::unique_lock lock(fork_safe_mutex());
  // A forked child inherits the callback, but would never read its notes.
  if (open_notebook == nullptr || open_notebook->process != fork_generation()) {
    return nullptr;
  }
  settings.parameters = open_notebook->parameters;
  lock.unlock();

  const std::string_view name = function.name();
  const ObservedCall call(name, own_inputs(function), settings, 0, nullptr);
  const TensorNote note{
      .use = call.parameters(0),
      .node_layer = name.starts_with(kBackwardRangePrefix) ? call.node().layer : 0,
      .storages = call.storages()};
  // In a fused graph's backward, a product gets its layer from the tensors that it reads.
  if (note.use.layer != 0 || note.use.updates || note.node_layer != 0 || name == "aten::matmul") {
    lock.lock();
    if (open_notebook != nullptr) {
      open_notebook->by_handle.emplace(function.handle(), note);
    }
  }
  return nullptr;
}

}  // namespace

TensorNoteTaker::TensorNoteTaker(std::shared_ptr<const ParameterMap> parameters)
    : notebook_(std::make_unique<Notebook>()),
      callback_(at::addThreadLocalCallback(
          at::RecordFunctionCallback(take_note).needsInputs(true).needsIds(true))) {
  notebook_->parameters = std::move(parameters);
  const std::scoped_lock lock(fork_safe_mutex());
  open_notebook = notebook_.get();
}

TensorNoteTaker::~TensorNoteTaker() {
  at::removeCallback(callback_);
  const std::scoped_lock lock(fork_safe_mutex());
  open_notebook = nullptr;
}

void TensorNoteTaker::set_parameters(std::shared_ptr<const ParameterMap> parameters) {
  const std::scoped_lock lock(fork_safe_mutex());
  notebook_->parameters.swap(parameters);  // The old map is released after the lock.
}

TensorNotes TensorNoteTaker::take(const torch::autograd::profiler::ProfilerResult& result) {
  namespace impl = torch::profiler::impl;
  std::unique_lock lock(fork_safe_mutex());
  const auto by_handle = std::exchange(notebook_->by_handle, {});
  TensorNotes notes{.parameters = notebook_->parameters};
  lock.unlock();
  // The list of events has each call's correlation id, and only the tree has its handle too.
  for_each_node(result, [&](const impl::Result& node) {
    if (const auto* call =
            std::get_if<impl::ExtraFields<impl::EventType::TorchOp>>(&node.extra_fields_)) {
      if (const auto note = by_handle.find(call->record_function_id_); note != by_handle.end()) {
        notes.calls.emplace(call->correlation_id_, note->second);
      }
    }
  });
  return notes;
}

}  // namespace stepscope::detail
