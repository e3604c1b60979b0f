#pragma once

#include <stepscope/model_outline.h>

#include <vector>

namespace stepscope::detail {

/// The parameters, gradients and state of a `torch::optim::Optimizer`.
std::vector<TrainingTensor> tensors_of_optimizer(const void* optimizer);

}  // namespace stepscope::detail
