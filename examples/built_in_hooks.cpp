// Fits a noisy line until the held-out loss stops falling, with logs and checkpoints under ./run.

#include <stepscope/stepscope.h>
#include <torch/torch.h>

#include <filesystem>
#include <iostream>

namespace {

void train() {
  torch::manual_seed(0);
  torch::nn::Linear model(3, 1);
  torch::optim::SGD optimizer(model->parameters(), 0.05);
  const auto loss_on = [&](const torch::Tensor& rows) {
    const torch::Tensor inputs = rows.slice(1, 0, 3);
    return torch::mse_loss(model(inputs), inputs.sum(1, true) + 0.1 * rows.slice(1, 3));
  };
  const torch::Tensor held_out = torch::randn({256, 4});

  stepscope::Loop loop;
  loop.add<stepscope::CsvLogHook>(stepscope::CsvLogOptions{.path = "run/metrics.csv"});
  loop.add<stepscope::TensorBoardHook>(stepscope::TensorBoardOptions{.log_dir = "run"});
  loop.add<stepscope::TimerHook>(stepscope::TimerOptions{.samples_per_step = 32});
  loop.add<stepscope::ProgressHook>();
  loop.add<stepscope::SystemMonitorHook>();
  loop.add<stepscope::NanGuardHook>();
  loop.add<stepscope::EarlyStoppingHook>(stepscope::EarlyStoppingOptions{.patience = 2});
  const auto& saver = loop.add<stepscope::CheckpointHook>(stepscope::CheckpointOptions{
      .output_dir = "run/checkpoints",
      .save = [&](const std::filesystem::path& path) { torch::save(model, path.string()); },
      .keep = 2,
      .goal = stepscope::MetricGoal{.metric = "loss"}});

  while (!loop.stop_requested()) {
    for (const torch::Tensor& batch : loop.epoch(torch::randn({20, 32, 4}).unbind())) {
      const torch::Tensor loss = loss_on(batch);
      optimizer.zero_grad();
      loss.backward();
      optimizer.step();
      loop.log("loss", loss.item<double>());
    }
    const auto pass = loop.validation();
    const torch::NoGradGuard no_grad;
    loop.log("loss", loss_on(held_out).item<double>());
  }
  loop.finish();

  torch::load(model, saver.checkpoints().front().path.string());
  std::cout << "the best model's held-out loss: " << loss_on(held_out).item<double>() << '\n';
}

}  // namespace

int main() try { train(); } catch (const std::exception& error) {
  std::cerr << "built_in_hooks: " << error.what() << '\n';
  return 2;
}
