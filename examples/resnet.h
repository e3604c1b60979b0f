#pragma once

#include <torch/nn.h>

#include <cstdint>

namespace example {

inline torch::nn::Sequential conv_norm(std::int64_t inputs, std::int64_t outputs,
                                       std::int64_t stride = 1) {
  namespace nn = torch::nn;
  return nn::Sequential(
      nn::Conv2d(nn::Conv2dOptions(inputs, outputs, 3).stride(stride).padding(1).bias(false)),
      nn::BatchNorm2d(outputs));
}

/// Halves the image's sides, then adds a residual branch.
class Phase : public torch::nn::Module {
 public:
  Phase(std::int64_t inputs, std::int64_t outputs)
      : shrink_(register_module("shrink", conv_norm(inputs, outputs, 2))),
        first_(register_module("first", conv_norm(outputs, outputs))),
        second_(register_module("second", conv_norm(outputs, outputs))) {}

  torch::Tensor forward(const torch::Tensor& images) {
    const torch::Tensor shrunk = torch::relu(shrink_->forward(images));
    return torch::relu(shrunk + second_->forward(torch::relu(first_->forward(shrunk))));
  }

 private:
  torch::nn::Sequential shrink_, first_, second_;
};

/// Sorts 1x28x28 images into ten classes.
inline torch::nn::Sequential small_resnet() {
  namespace nn = torch::nn;
  return nn::Sequential(Phase(1, 16), Phase(16, 32), nn::Flatten(), nn::Linear(32 * 7 * 7, 10));
}

}  // namespace example
