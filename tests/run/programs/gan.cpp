// A convolutional GAN that learns to draw 16 x 16 rings. Each iteration has two backward passes
// and two optimizers, and its batch is a slice of one tensor.

#include <torch/torch.h>

#include <iostream>
#include <vector>

#include "programs.h"
#include "timing.h"

namespace gan {
namespace {

namespace nn = torch::nn;

constexpr std::int64_t kSide = 16;
constexpr std::int64_t kNoise = 128;
constexpr std::int64_t kBatchSize = 16;
constexpr std::int64_t kBatches = 512;

torch::Tensor draw_rings() {
  const torch::Tensor axis = torch::linspace(-1, 1, kSide);
  std::vector<torch::Tensor> rings;
  for (std::int64_t index = 0; index < kBatches * kBatchSize; ++index) {
    const torch::Tensor x = axis + 0.2 * torch::randn({1});
    const torch::Tensor y = axis + 0.2 * torch::randn({1});
    rings.push_back(2 * torch::exp(-30 * (torch::hypot(x, y.unsqueeze(1)) - 0.5).square()) - 1);
  }
  return torch::stack(rings).unsqueeze(1);
}

nn::Sequential make_generator() {
  const auto doubling = [](int from, int to) {
    return nn::ConvTranspose2d(nn::ConvTranspose2dOptions(from, to, 4).stride(2).padding(1));
  };
  return nn::Sequential(nn::ConvTranspose2d(kNoise, 64, 4), nn::BatchNorm2d(64), nn::ReLU(),
                        doubling(64, 32), nn::BatchNorm2d(32), nn::ReLU(), doubling(32, 1),
                        nn::Tanh());
}

nn::Sequential make_discriminator() {
  const auto halving = [](int from, int to) {
    return nn::Conv2d(nn::Conv2dOptions(from, to, 4).stride(2).padding(1));
  };
  return nn::Sequential(halving(1, 32), nn::LeakyReLU(), halving(32, 64), nn::BatchNorm2d(64),
                        nn::LeakyReLU(), nn::Conv2d(64, 1, 4), nn::Sigmoid());
}

torch::Tensor loss_against(const torch::Tensor& verdicts, double label) {
  return torch::binary_cross_entropy(verdicts, torch::full_like(verdicts, label));
}

}  // namespace

void run(int steps) {
  TrainingTimes times;
  torch::manual_seed(0);
  const torch::Tensor rings = draw_rings();
  nn::Sequential generator = make_generator();
  nn::Sequential discriminator = make_discriminator();
  const auto options = torch::optim::AdamOptions(2e-4).betas({0.5, 0.999});
  torch::optim::Adam generator_optimizer(generator->parameters(), options);
  torch::optim::Adam discriminator_optimizer(discriminator->parameters(), options);
  double generator_total = 0;
  double discriminator_total = 0;
  times.end_setup();

  for (int step = 1; step <= steps; ++step) {
    const torch::Tensor real = rings.narrow(0, step % kBatches * kBatchSize, kBatchSize);
    const torch::Tensor noise = torch::randn({kBatchSize, kNoise, 1, 1});
    times.end_other_work();

    discriminator_optimizer.zero_grad();
    times.end_phase("optimizer");
    const torch::Tensor fake = generator->forward(noise);
    const torch::Tensor discriminator_loss = loss_against(discriminator->forward(real), 0.9) +
                                             loss_against(discriminator->forward(fake.detach()), 0);
    times.end_phase("forward");
    discriminator_loss.backward();
    times.end_phase("backward");
    discriminator_optimizer.step();

    generator_optimizer.zero_grad();
    times.end_phase("optimizer");
    const torch::Tensor generator_loss = loss_against(discriminator->forward(fake), 1);
    times.end_phase("forward");
    generator_loss.backward();
    times.end_phase("backward");
    generator_optimizer.step();
    times.end_phase("optimizer");

    discriminator_total += discriminator_loss.item<double>();
    generator_total += generator_loss.item<double>();
    if (step % 100 == 0) {
      std::cout << "step " << step << ": discriminator " << discriminator_total / step
                << ", generator " << generator_total / step << '\n';
    }
    times.end_step();
  }

  nlohmann::json truth = times.summary();
  truth["operators"] = {{"aten::binary_cross_entropy", 3 * steps},
                        {"aten::conv_transpose2d", 3 * steps},
                        {"aten::conv2d", 9 * steps}};
  std::cout << truth << '\n';
}

}  // namespace gan
