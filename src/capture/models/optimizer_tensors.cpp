#include "capture/models/optimizer_tensors.h"

#include <torch/optim/adagrad.h>
#include <torch/optim/adam.h>
#include <torch/optim/adamw.h>
#include <torch/optim/rmsprop.h>
#include <torch/optim/sgd.h>

namespace stepscope::detail {
namespace {

/// L-BFGS replaces its state in each step, which the accounting sees by itself.
std::vector<const at::Tensor*> tensors_in(const torch::optim::OptimizerParamState* state) {
  namespace optim = torch::optim;
  if (const auto* adam = dynamic_cast<const optim::AdamParamState*>(state)) {
    return {&adam->exp_avg(), &adam->exp_avg_sq(), &adam->max_exp_avg_sq()};
  }
  if (const auto* adamw = dynamic_cast<const optim::AdamWParamState*>(state)) {
    return {&adamw->exp_avg(), &adamw->exp_avg_sq(), &adamw->max_exp_avg_sq()};
  }
  if (const auto* rms = dynamic_cast<const optim::RMSpropParamState*>(state)) {
    return {&rms->square_avg(), &rms->momentum_buffer(), &rms->grad_avg()};
  }
  if (const auto* adagrad = dynamic_cast<const optim::AdagradParamState*>(state)) {
    return {&adagrad->sum()};
  }
  if (const auto* sgd = dynamic_cast<const optim::SGDParamState*>(state)) {
    return {&sgd->momentum_buffer()};
  }
  return {};
}

}  // namespace

std::vector<TrainingTensor> tensors_of_optimizer(const void* optimizer) {
  const auto& own = *static_cast<const torch::optim::Optimizer*>(optimizer);
  std::vector<TrainingTensor> tensors;
  for (const torch::optim::OptimizerParamGroup& group : own.param_groups()) {
    for (const at::Tensor& parameter : group.params()) {
      c10::TensorImpl* owner = parameter.unsafeGetTensorImpl();
      const auto add = [&](const at::Tensor& tensor, MemoryKind kind) {
        if (tensor.defined()) {
          tensors.push_back(
              {.tensor = tensor.unsafeGetTensorImpl(), .parameter = owner, .kind = kind});
        }
      };
      add(parameter, MemoryKind::parameters);
      add(owner->grad(), MemoryKind::gradients);
      if (const auto state = own.state().find(owner); state != own.state().end()) {
        for (const at::Tensor* tensor : tensors_in(state->second.get())) {
          add(*tensor, MemoryKind::optimizer_state);
        }
      }
    }
  }
  return tensors;
}

}  // namespace stepscope::detail
