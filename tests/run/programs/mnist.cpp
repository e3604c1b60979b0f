// A classifier of 28 x 28 images, with a test pass and a checkpoint after each epoch. Blurring the
// images takes longer than training on them, even with two workers.

#include <torch/torch.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>
#include <vector>

#include "programs.h"
#include "timing.h"

namespace mnist {
namespace {

constexpr int kSide = 28;
constexpr int kClasses = 10;
constexpr int kBatchSize = 16;
constexpr int kEpochs = 3;
constexpr int kDrawings = 12'000;
constexpr int kBlurRadius = 12;

using Image = std::array<float, std::size_t{kSide} * kSide>;

/// Stands in for reading files. An image's class is the direction of its stripes.
std::vector<Image> draw_images() {
  std::vector<Image> images(kDrawings);
  for (int index = 0; index < kDrawings; ++index) {
    const double angle = 0.3 * (index % kClasses);
    for (int y = 0; y < kSide; ++y) {
      for (int x = 0; x < kSide; ++x) {
        const double wave = std::sin(0.5 * (x * std::cos(angle) + y * std::sin(angle)) + index);
        images[index][y * kSide + x] = static_cast<float>(std::tanh(3 * wave));
      }
    }
  }
  return images;
}

float blurred_pixel(const Image& image, int x, int y, float sharpness) {
  float sum = 0;
  float weights = 0;
  for (int dy = -kBlurRadius; dy <= kBlurRadius; ++dy) {
    for (int dx = -kBlurRadius; dx <= kBlurRadius; ++dx) {
      const float weight = std::exp(-sharpness * static_cast<float>(dx * dx + dy * dy));
      const int row = std::clamp(y + dy, 0, kSide - 1);
      sum += weight * image[row * kSide + std::clamp(x + dx, 0, kSide - 1)];
      weights += weight;
    }
  }
  return sum / weights;
}

class Stripes : public torch::data::Dataset<Stripes> {
 public:
  Stripes(const std::vector<Image>& images, int first, int batches)
      : images_(&images), first_(first), size_(std::size_t{kBatchSize} * batches) {}

  torch::data::Example<> get(std::size_t index) override {
    const std::size_t drawing = (first_ + index) % images_->size();
    const float sharpness = 0.05F + 0.01F * static_cast<float>(index % 7);
    torch::Tensor image = torch::empty({1, kSide, kSide});
    auto* pixels = image.data_ptr<float>();
    for (int y = 0; y < kSide; ++y) {
      for (int x = 0; x < kSide; ++x) {
        pixels[y * kSide + x] = blurred_pixel((*images_)[drawing], x, y, sharpness);
      }
    }
    return {image, torch::tensor(static_cast<std::int64_t>(drawing % kClasses))};
  }

  [[nodiscard]] std::optional<std::size_t> size() const override { return size_; }

 private:
  const std::vector<Image>* images_;
  std::size_t first_;
  std::size_t size_;
};

struct Classifier : torch::nn::Module {
  torch::nn::Conv2d edges = register_module("edges", torch::nn::Conv2d(1, 8, 5));
  torch::nn::Conv2d shapes = register_module("shapes", torch::nn::Conv2d(8, 16, 5));
  torch::nn::Linear hidden = register_module("hidden", torch::nn::Linear(256, 768));
  torch::nn::Linear scores = register_module("scores", torch::nn::Linear(768, kClasses));

  torch::Tensor forward(torch::Tensor x) {
    x = torch::avg_pool2d(edges(x).relu(), 2);
    x = torch::avg_pool2d(shapes(x).relu(), 2);
    x = torch::dropout(hidden(x.flatten(1)).relu(), 0.1, is_training());
    return scores(x).log_softmax(1);
  }
};

template <typename Loader>
void train_epoch(Classifier& model, Loader& loader, torch::optim::Optimizer& optimizer,
                 TrainingTimes& times) {
  model.train();
  for (const auto& batch : loader) {
    times.end_phase("data");
    optimizer.zero_grad();
    times.end_phase("optimizer");
    const torch::Tensor loss = torch::nll_loss(model.forward(batch.data), batch.target);
    times.end_phase("forward");
    loss.backward();
    times.end_phase("backward");
    optimizer.step();
    times.end_phase("optimizer");
    times.end_step();
  }
}

template <typename Loader>
void test(Classifier& model, Loader& loader) {
  const torch::NoGradGuard no_grad;
  model.eval();
  double loss = 0;
  double accuracy = 0;
  int batches = 0;
  for (const torch::data::Example<>& batch : loader) {
    const torch::Tensor output = model.forward(batch.data);
    loss += torch::nll_loss(output, batch.target).item<double>();
    accuracy += output.argmax(1).eq(batch.target).sum().item<double>() / kBatchSize;
    ++batches;
  }
  std::cout << "test loss " << loss / batches << ", accuracy " << accuracy / batches << '\n';
}

/// Says how far the largest layer could be compressed.
void report_low_rank_errors(const Classifier& model) {
  const torch::Tensor weight = model.hidden->weight.detach();
  for (const int rank : {16, 64, 128}) {
    const auto [u, s, v] = torch::svd(weight);
    const torch::Tensor kept = (u * s).narrow(1, 0, rank).mm(v.narrow(1, 0, rank).t());
    std::cout << "error at rank " << rank << ": " << kept.dist(weight).item<double>() << '\n';
  }
}

}  // namespace

void run(int steps_per_epoch, int workers) {
  TrainingTimes times;
  torch::manual_seed(0);
  const int test_batches = steps_per_epoch / 5 + 1;
  const std::vector<Image> images = draw_images();
  const auto options = torch::data::DataLoaderOptions(kBatchSize).workers(workers);
  const auto train_loader = torch::data::make_data_loader(
      Stripes(images, 0, steps_per_epoch).map(torch::data::transforms::Stack<>()), options);
  const auto test_loader = torch::data::make_data_loader<torch::data::samplers::SequentialSampler>(
      Stripes(images, kDrawings / 2, test_batches).map(torch::data::transforms::Stack<>()),
      options);
  const auto model = std::make_shared<Classifier>();
  torch::optim::Adam optimizer(model->parameters(), 1e-3);
  times.end_setup();

  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    train_epoch(*model, *train_loader, optimizer, times);
    test(*model, *test_loader);
    times.end_validation();
    torch::save(model, "mnist.pt");
    times.end_checkpoint();
  }
  report_low_rank_errors(*model);

  const auto calls = [](int batches) {
    return nlohmann::json{{"aten::conv2d", 2 * kEpochs * batches},
                          {"aten::nll_loss", kEpochs * batches}};
  };
  nlohmann::json truth = times.summary();
  truth["operators"] = calls(steps_per_epoch);
  truth["validation_operators"] = calls(test_batches);
  std::cout << truth << '\n';
}

}  // namespace mnist
