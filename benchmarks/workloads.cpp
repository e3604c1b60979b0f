#include <stepscope/profiler.h>
#include <stepscope/stepscope.h>
#include <torch/torch.h>

#include <memory>
#include <stdexcept>

#include "bench.h"
#include "resnet.h"
#include "transformer.h"

namespace bench {
namespace {

// The rate is tiny so that the weights, and with them the speed, stay the same for the whole run.
std::function<void()> training_step(const std::vector<torch::Tensor>& parameters,
                                    std::function<torch::Tensor()> loss) {
  const auto optimizer = std::make_shared<torch::optim::Adam>(parameters, 1e-9);
  return [optimizer, loss = std::move(loss)] {
    optimizer->zero_grad();
    loss().backward();
    optimizer->step();
  };
}

auto watching(const auto& model) {
  return [model](stepscope::Profiler& profiler) { profiler.watch(model); };
}

Workload mlp() {
  torch::nn::Sequential model;
  for (int layer = 0; layer < 8; ++layer) {
    model->push_back(torch::nn::Linear(16, 16));
    model->push_back(torch::nn::ReLU());
  }
  const torch::Tensor inputs = torch::randn({8, 16});
  return {.title = "Op-dense MLP: eight Linear(16, 16) and ReLU layers",
          .steps_per_round = 50,
          .step = training_step(
              model->parameters(),
              [=]() mutable { return torch::mse_loss(model->forward(inputs), inputs); }),
          .watch = watching(model)};
}

Workload cnn() {
  torch::nn::Sequential model = example::small_resnet();
  const torch::Tensor images = torch::randn({16, 1, 28, 28});
  const torch::Tensor labels = torch::randint(10, {16}, torch::kLong);
  return {.title = "Small CNN: the demo's ResNet on 16 images",
          .steps_per_round = 10,
          .step = training_step(model->parameters(),
                                [=]() mutable {
                                  return torch::nn::functional::cross_entropy(
                                      model->forward(images), labels);
                                }),
          .watch = watching(model)};
}

Workload transformer() {
  using example::ByteTransformer;
  const auto model = std::make_shared<ByteTransformer>();
  const torch::Tensor windows =
      torch::randint(ByteTransformer::kBytes, {ByteTransformer::kContext + 1, 8}, torch::kLong);
  return {.title = "Transformer: two layers of width 64 on 8 x 32 bytes",
          .steps_per_round = 10,
          .step = training_step(model->parameters(), [=] { return model->loss(windows); }),
          .watch = watching(model)};
}

Workload tiny() {
  torch::nn::Linear model(4, 4);
  const torch::Tensor inputs = torch::randn({2, 4});
  return {.title = "Tiny: one Linear(4, 4)",
          .steps_per_round = 500,
          .step = training_step(
              model->parameters(),
              [=]() mutable { return torch::mse_loss(model->forward(inputs), inputs); }),
          .watch = watching(model)};
}

}  // namespace

Workload make_workload(std::string_view name) {
  torch::set_num_threads(1);
  torch::manual_seed(0);
  if (name == "mlp") {
    return mlp();
  }
  if (name == "cnn") {
    return cnn();
  }
  if (name == "transformer") {
    return transformer();
  }
  if (name == "tiny") {
    return tiny();
  }
  throw std::invalid_argument("unknown benchmark \"" + std::string(name) + "\"; see --help");
}

}  // namespace bench
