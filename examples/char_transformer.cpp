// Trains a character transformer through Trainer, and prints its top-level operators.
// Usage: char_transformer TEXT_FILE

#include <stepscope/stepscope.h>
#include <torch/torch.h>

#include <fstream>
#include <iostream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

#include "transformer.h"

namespace {

constexpr std::int64_t kWindow = example::ByteTransformer::kContext + 1;

torch::Tensor read_bytes(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw std::runtime_error("cannot open " + path);
  }
  const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
  if (bytes.size() < 10 * kWindow) {
    throw std::runtime_error(path + " is too short; it needs " + std::to_string(10 * kWindow) +
                             " bytes or more");
  }
  return torch::tensor(c10::ArrayRef(bytes), torch::kUInt8);
}

std::vector<torch::Tensor> random_batches(const torch::Tensor& text, std::int64_t count) {
  const torch::Tensor starts =
      torch::randint(text.size(0) - kWindow + 1, {count, 1, 16}, torch::kLong);
  return text.index({starts + torch::arange(kWindow).view({1, -1, 1})}).to(torch::kLong).unbind();
}

class PrintValidation : public stepscope::Hook {
 public:
  void on_validation(stepscope::Context& context) override {
    std::cout << "after " << context.step() + 1 << " steps: held-out loss "
              << context.metric("loss").value_or(0) << '\n';
  }
};

void train(const std::string& path) {
  torch::manual_seed(0);
  const torch::Tensor text = read_bytes(path);
  const std::int64_t split = text.size(0) * 9 / 10;
  example::ByteTransformer model;
  torch::optim::Adam optimizer(model.parameters(), 3e-3);

  stepscope::Trainer trainer([&](const torch::Tensor& batch) {
    optimizer.zero_grad();
    const torch::Tensor loss = model.loss(batch);
    loss.backward();
    optimizer.step();
    return loss.item<double>();
  });
  trainer.validate(
      random_batches(text.slice(0, split), 4),
      [&](const torch::Tensor& batch) {
        const torch::NoGradGuard no_grad;
        return model.loss(batch).item<double>();
      },
      stepscope::doubling(32));
  trainer.add<PrintValidation>();
  const auto& profiler = trainer.add<stepscope::ProfilingHook>(stepscope::ProfilingOptions{
      .schedule = stepscope::Schedule{.wait = 14, .warmup = 1, .active = 5}});
  trainer.fit(random_batches(text.slice(0, 0, split), 32), {.epochs = 2});

  std::cout << profiler.key_averages().table(
      {.sort_by = "cpu_time_total", .row_limit = 10, .top_level_events_only = true});
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 2) {
      throw std::invalid_argument("give one text file to learn from");
    }
    train(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << "char_transformer: " << error.what() << '\n';
    return 2;
  }
}
