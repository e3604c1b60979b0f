#pragma once

#include <torch/data.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace example {

/// Labelled 1x28x28 images, held in memory.
class Images : public torch::data::Dataset<Images> {
 public:
  /// The first `count` images of MNIST's unzipped files in `folder`.
  static Images mnist(const std::string& folder, bool training, std::int64_t count) {
    using torch::data::datasets::MNIST;
    const MNIST all(folder, training ? MNIST::Mode::kTrain : MNIST::Mode::kTest);
    return {all.images().slice(0, 0, count), all.targets().slice(0, 0, count)};
  }

  /// Noise with a faint bar, whose height in the image is the class.
  static Images generated(std::int64_t count) {
    const torch::Tensor labels = torch::randint(10, {count}, torch::kLong);
    const torch::Tensor band = torch::arange(-4, 24).floor_divide(2).view({1, 1, 28, 1});
    const torch::Tensor bars = band.eq(labels.view({-1, 1, 1, 1}));
    return {0.7 * torch::rand({count, 1, 28, 28}) + 0.3 * bars, labels};
  }

  torch::data::Example<> get(std::size_t index) override {
    const auto row = static_cast<std::int64_t>(index);
    return {images_[row], labels_[row]};
  }

  [[nodiscard]] std::optional<std::size_t> size() const override { return labels_.size(0); }

 private:
  Images(torch::Tensor images, torch::Tensor labels)
      : images_(std::move(images)), labels_(std::move(labels)) {}

  torch::Tensor images_, labels_;
};

}  // namespace example
