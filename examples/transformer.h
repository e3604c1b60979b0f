#pragma once

#include <torch/nn.h>

#include <cstdint>

namespace example {

/// Predicts each next byte of a text from the bytes before it.
class ByteTransformer : public torch::nn::Module {
 public:
  static constexpr std::int64_t kContext = 32;
  static constexpr std::int64_t kWidth = 64;
  static constexpr std::int64_t kBytes = 256;

  ByteTransformer() {
    namespace nn = torch::nn;
    const auto layer =
        nn::TransformerEncoderLayerOptions(kWidth, 4).dim_feedforward(128).dropout(0);
    bytes_ = register_module("bytes", nn::Embedding(kBytes, kWidth));
    encoder_ =
        register_module("encoder", nn::TransformerEncoder(nn::TransformerEncoderOptions(layer, 2)));
    head_ = register_module("head", nn::Linear(kWidth, kBytes));
    positions_ = register_parameter("positions", 0.1 * torch::randn({kContext, 1, kWidth}));
    future_ =
        register_buffer("future", nn::TransformerImpl::generate_square_subsequent_mask(kContext));
  }

  /// `windows` holds `kContext + 1` bytes in each column.
  torch::Tensor loss(const torch::Tensor& windows) {
    const torch::Tensor inputs = bytes_(windows.slice(0, 0, kContext)) + positions_;
    const torch::Tensor logits = head_(encoder_(inputs, future_));
    return torch::nn::functional::cross_entropy(logits.flatten(0, 1),
                                                windows.slice(0, 1).flatten());
  }

 private:
  torch::nn::Embedding bytes_{nullptr};
  torch::nn::TransformerEncoder encoder_{nullptr};
  torch::nn::Linear head_{nullptr};
  torch::Tensor positions_, future_;
};

}  // namespace example
