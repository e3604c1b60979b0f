// Trains a small ResNet, prints its operators by input shape and its layers, and writes traces to
// ./profile. Usage: demo [MNIST_DIR]

#include <stepscope/stepscope.h>
#include <torch/torch.h>

#include <iostream>

#include "images.h"
#include "resnet.h"

namespace {

auto make_loader(example::Images images) {
  return torch::data::make_data_loader(std::move(images).map(torch::data::transforms::Stack<>()),
                                       torch::data::DataLoaderOptions().batch_size(32).workers(2));
}

void validate(stepscope::Loop& loop, torch::nn::Sequential& model, auto& loader) {
  const auto pass = loop.validation();
  const torch::NoGradGuard no_grad;
  model->eval();
  for (const torch::data::Example<>& batch : loop.validation(loader)) {
    const torch::Tensor right = model->forward(batch.data).argmax(1).eq(batch.target);
    loop.log("accuracy", right.to(torch::kFloat).mean().item<double>());
  }
  model->train();
  std::cout << "after " << loop.context().step() + 1 << " steps: accuracy "
            << loop.context().metric("accuracy").value_or(0) << '\n';
}

void train(const char* mnist_folder) {
  torch::manual_seed(0);
  const auto images = [&](bool training, std::int64_t count) {
    return mnist_folder != nullptr ? example::Images::mnist(mnist_folder, training, count)
                                   : example::Images::generated(count);
  };
  const auto train_loader = make_loader(images(true, 2048));
  const auto test_loader = make_loader(images(false, 128));
  torch::nn::Sequential model = example::small_resnet();
  torch::optim::SGD optimizer(model->parameters(), torch::optim::SGDOptions(0.01).momentum(0.9));

  stepscope::Loop loop;
  auto& profiler = loop.add<stepscope::ProfilingHook>(stepscope::ProfilingOptions{
      .schedule = stepscope::Schedule{.wait = 1, .warmup = 1, .active = 5, .repeat = 1},
      .record_shapes = true,
      .output_dir = "profile"});
  profiler.watch(model, "resnet");

  for (auto& batch : loop.epoch(train_loader)) {
    torch::Tensor loss;
    {
      const auto phase = loop.phase("forward");
      loss = torch::nn::functional::cross_entropy(model->forward(batch.data), batch.target);
    }
    {
      const auto phase = loop.phase("backward");
      loss.backward();
    }
    {
      const auto phase = loop.phase("optimizer");
      optimizer.step();
      optimizer.zero_grad();
    }
    if (loop.due(stepscope::doubling())) {
      validate(loop, model, test_loader);
    }
  }
  loop.finish();

  std::cout << profiler.key_averages({.group_by_input_shape = true})
                   .table({.sort_by = "self_cpu_time_total", .row_limit = 10});
  std::cout << '\n' << profiler.layers().table({.row_limit = 15});
  std::cout << "Wrote " << profiler.trace_files().size()
            << " traces to profile/traces; open them in Perfetto or chrome://tracing.\n";
}

}  // namespace

int main(int argc, char** argv) {
  try {
    train(argc > 1 ? argv[1] : nullptr);
  } catch (const c10::Error& error) {
    std::cerr << "demo: " << error.what_without_backtrace() << '\n';
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "demo: " << error.what() << '\n';
    return 2;
  }
}
