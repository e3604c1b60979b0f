// A hook of your own: it reports the loss every tenth step, and stops training once it is low.

#include <stepscope/stepscope.h>
#include <torch/torch.h>

#include <iostream>
#include <memory>
#include <ranges>

namespace {

class StopWhenLow : public stepscope::Hook {
 public:
  explicit StopWhenLow(double target) : target_(target) {}

  void on_step_end(stepscope::Context& context) override {
    if (const auto loss = context.metric("loss")) {
      std::cout << "step " << context.step() << ": loss " << *loss << ", "
                << context.step_times().wall.count() * 1e6 << " us\n";
      if (*loss < target_) {
        context.request_stop();
      }
    }
  }

  void on_run_end(stepscope::Context& context) override {
    std::cout << "stopped after " << context.step() << " steps\n";
  }

 private:
  double target_;
};

void train() {
  torch::manual_seed(0);
  torch::nn::Linear model(3, 1);
  torch::optim::SGD optimizer(model->parameters(), 0.05);

  stepscope::Loop loop;
  loop.add(std::make_shared<StopWhenLow>(1e-4), {.trigger = stepscope::every(10)});

  for ([[maybe_unused]] const int index : loop.epoch(std::views::iota(0, 10'000))) {
    const torch::Tensor inputs = torch::randn({32, 3});
    const torch::Tensor loss = torch::mse_loss(model(inputs), inputs.sum(1, true));
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    loop.log("loss", loss.item<double>());
  }
  loop.finish();
}

}  // namespace

int main() {
  try {
    train();
  } catch (const std::exception& error) {
    std::cerr << "custom_hook: " << error.what() << '\n';
    return 2;
  }
}
