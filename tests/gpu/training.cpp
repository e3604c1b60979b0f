#include "training.h"

#include <torch/nn/module.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/sgd.h>

#include <cstdint>

Training make_training(const std::string& device) {
  constexpr std::int64_t kWidth = 128;
  const auto model = std::make_shared<torch::nn::Module>("Network");
  auto* first = model->register_module("first", torch::nn::Linear(kWidth, kWidth)).get();
  auto* second = model->register_module("second", torch::nn::Linear(kWidth, kWidth)).get();
  auto* last = model->register_module("last", torch::nn::Linear(kWidth, kWidth)).get();
  model->to(torch::Device(device));
  const torch::Tensor inputs = torch::ones({32, kWidth}, torch::Device(device));
  const auto optimizer = std::make_shared<torch::optim::SGD>(model->parameters(), 1e-3);

  const auto step = [=] {
    optimizer->zero_grad();
    last->forward(second->forward(first->forward(inputs).relu()).relu()).mean().backward();
    optimizer->step();
  };
  return {.model = model, .step = step, .wait = [=] { inputs.sum().item(); }};
}
