// Usage: plain_trainer SCENARIO. Each step has one aten::mse_loss, and one aten::tanh follows the
// last.

#include <ATen/record_function.h>
#include <torch/optim.h>
#include <torch/utils.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>

#include "plain_scenarios.h"

namespace {

constexpr int kSteps = 7;

struct Model {
  at::Tensor weight = torch::randn({4, 4}).requires_grad_();

  [[nodiscard]] at::Tensor loss() const {
    return at::mse_loss(at::mm(torch::ones({2, 4}), weight), torch::zeros({2, 4}));
  }
};

void update(const Model& model, torch::optim::Optimizer& optimizer) {
  optimizer.zero_grad();
  model.loss().backward();
  optimizer.step();
}

template <class Optimizer>
void train_with() {
  const Model model;
  Optimizer optimizer({model.weight}, 0.1);
  for (int step = 0; step < kSteps; ++step) {
    update(model, optimizer);
  }
  std::cout << "loss " << model.loss().item<float>() << '\n';
}

/// Its calls are direct, where those of `update` are virtual.
template <class Second>
void train_two() {
  const Model first_model;
  const Model second_model;
  torch::optim::Adam first({first_model.weight}, 0.1);
  Second second({second_model.weight}, 0.1);
  for (int step = 0; step < kSteps; ++step) {
    first_model.loss().backward();
    first.step();
    second_model.weight.sigmoid().sum().backward();
    second.step();
  }
}

void train_with_closure() {
  const Model model;
  torch::optim::LBFGS optimizer({model.weight}, torch::optim::LBFGSOptions().max_iter(1));
  try {
    optimizer.step([]() -> at::Tensor { throw std::runtime_error("from the closure"); });
  } catch (const std::runtime_error& error) {
    std::cout << error.what() << '\n';
  }
  for (int step = 0; step < kSteps; ++step) {
    const at::Tensor loss = optimizer.step([&] {
      optimizer.zero_grad();
      at::Tensor value = model.loss();
      value.backward();
      return value;
    });
    std::cout << "loss " << loss.item<float>() << '\n';
  }
}

void infer() {
  const Model model;
  for (int step = 0; step < kSteps; ++step) {
    RECORD_USER_SCOPE("request " + std::to_string(step));
    (void)model.loss().sum();  // aten::sum calls itself.
  }
}

void train_219() {
  const Model model;
  torch::optim::SGD optimizer({model.weight}, 0.1);
  for (int step = 0; step < 219; ++step) {
    update(model, optimizer);
  }
}

void train_and_wait() {
  train_219();
  std::cout << "waiting\n" << std::flush;
  std::this_thread::sleep_for(std::chrono::minutes(1));
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int train(int count, char** arguments) {
  Scenarios scenarios{{"adagrad", train_with<torch::optim::Adagrad>},
                      {"adam", train_with<torch::optim::Adam>},
                      {"adamw", train_with<torch::optim::AdamW>},
                      {"rmsprop", train_with<torch::optim::RMSprop>},
                      {"sgd", train_with<torch::optim::SGD>},
                      {"lbfgs", train_with_closure},
                      {"adam-and-adam", train_two<torch::optim::Adam>},
                      {"adam-and-sgd", train_two<torch::optim::SGD>},
                      {"on-a-thread", [] { std::thread(train_with<torch::optim::SGD>).join(); }},
                      {"fail",
                       [] {
                         train_with<torch::optim::SGD>();
                         std::exit(3);
                       }},
                      {"infer", infer},
                      {"219", train_219},
                      {"wait", train_and_wait}};
  scenarios.merge(loop_scenarios());
  if (count != 2) {
    return EXIT_FAILURE;
  }
  torch::manual_seed(0);
  scenarios.at(arguments[1])();
  (void)torch::ones({1}).tanh();
  return EXIT_SUCCESS;
}
