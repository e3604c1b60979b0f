// A GAN with two optimizers and no loader. It keeps its own loop, and learns a normal distribution
// with mean 3.

#include <stepscope/stepscope.h>
#include <torch/torch.h>

#include <iostream>

namespace {

constexpr std::int64_t kBatch = 64;

torch::nn::Sequential network(std::int64_t inputs) {
  namespace nn = torch::nn;
  return nn::Sequential(nn::Linear(inputs, 32), nn::LeakyReLU(), nn::Linear(32, 1));
}

torch::Tensor loss_for(const torch::Tensor& verdicts, double truth) {
  return torch::binary_cross_entropy_with_logits(verdicts, torch::full_like(verdicts, truth));
}

void descend(torch::optim::Optimizer& optimizer, const torch::Tensor& loss) {
  optimizer.zero_grad();
  loss.backward();
  optimizer.step();
}

void train() {
  torch::manual_seed(0);
  torch::nn::Sequential generator = network(4);
  torch::nn::Sequential discriminator = network(1);
  const auto settings = torch::optim::AdamOptions(2e-3).betas({0.5, 0.999});
  torch::optim::Adam generator_optimizer(generator->parameters(), settings);
  torch::optim::Adam discriminator_optimizer(discriminator->parameters(), settings);

  stepscope::Loop loop;
  const auto& profiler = loop.add<stepscope::ProfilingHook>();

  for (int iteration = 0; iteration < 1000; ++iteration) {
    const auto step = loop.step();
    const torch::Tensor fake = generator->forward(torch::randn({kBatch, 4}));
    {
      const auto phase = loop.phase("discriminator");
      const torch::Tensor real = 3 + torch::randn({kBatch, 1});
      descend(discriminator_optimizer, loss_for(discriminator->forward(real), 1) +
                                           loss_for(discriminator->forward(fake.detach()), 0));
    }
    const auto phase = loop.phase("generator");
    descend(generator_optimizer, loss_for(discriminator->forward(fake), 1));
  }
  loop.finish();

  std::cout << "generated mean: "
            << generator->forward(torch::randn({4096, 4})).mean().item<double>() << '\n'
            << profiler.key_averages({.group_by_phase = true})
                   .table({.sort_by = "self_cpu_time_total", .row_limit = 10});
}

}  // namespace

int main() {
  try {
    train();
  } catch (const std::exception& error) {
    std::cerr << "gan: " << error.what() << '\n';
    return 2;
  }
}
