// The examples' models, trained with no stepscope and with all of it.

#include <torch/optim/sgd.h>
#include <torch/serialize.h>

#include <csignal>
#include <cstring>
#include <memory>

#include "gan.h"
#include "images.h"
#include "resnet.h"
#include "support/profiling.h"
#include "support/trace_files.h"
#include "transformer.h"

namespace test {
namespace {

using namespace stepscope;

constexpr int kSteps = 12;

struct Job {
  std::shared_ptr<torch::nn::Module> model;
  std::function<torch::Tensor()> step;  ///< Returns the loss.
};

torch::Tensor descend(torch::optim::Optimizer& optimizer, const torch::Tensor& loss) {
  optimizer.zero_grad();
  loss.backward();
  optimizer.step();
  return loss;
}

Job resnet_job() {
  torch::nn::Sequential model = example::small_resnet();
  const auto optimizer = std::make_shared<torch::optim::SGD>(
      model->parameters(), torch::optim::SGDOptions(0.01).momentum(0.9));
  const std::shared_ptr loader = torch::data::make_data_loader(
      example::Images::generated(16).map(torch::data::transforms::Stack<>()),
      torch::data::DataLoaderOptions().batch_size(8).workers(2));
  return {model.ptr(), [=]() mutable {
            torch::Tensor loss;
            for (const auto& batch : *loader) {
              loss = descend(*optimizer, torch::nn::functional::cross_entropy(
                                             model->forward(batch.data), batch.target));
            }
            return loss;
          }};
}

Job transformer_job() {
  using example::ByteTransformer;
  const auto model = std::make_shared<ByteTransformer>();
  const auto optimizer = std::make_shared<torch::optim::Adam>(model->parameters(), 3e-3);
  return {model, [=] {
            return descend(*optimizer, model->loss(torch::randint(
                                           ByteTransformer::kBytes,
                                           {ByteTransformer::kContext + 1, 4}, torch::kLong)));
          }};
}

Job gan_job() {
  const auto gan = std::make_shared<example::Gan>();
  return {gan, [=] {
            const torch::Tensor fake = gan->generate(example::Gan::kBatch);
            gan->train_discriminator(fake);
            return gan->train_generator(fake);
          }};
}

/// The bytes of each loss, weight and buffer, and of the next random numbers.
std::vector<std::string> outcome_of(const Job& job, std::vector<torch::Tensor> tensors) {
  for (const auto& more : {job.model->parameters(), job.model->buffers(), {torch::rand(4)}}) {
    tensors.insert(tensors.end(), more.begin(), more.end());
  }
  std::vector<std::string> bytes;
  for (const torch::Tensor& tensor : tensors) {
    const torch::Tensor dense = tensor.contiguous();
    bytes.emplace_back(static_cast<const char*>(dense.const_data_ptr()), dense.nbytes());
  }
  return bytes;
}

FlightRecorderHook& add_other_hooks(Loop& loop, const Job& job, const ScratchFolder& folder) {
  const Console silent([](std::string_view) {});
  loop.add<TimerHook>(TimerOptions{.samples_per_step = 8, .console = silent});
  loop.add<SystemMonitorHook>(SystemMonitorOptions{.interval = Duration(0), .console = silent});
  loop.add<ProgressHook>(ProgressOptions{.total_steps = kSteps, .console = silent});
  loop.add<CsvLogHook>(CsvLogOptions{.path = folder / "metrics.csv"});
  loop.add<TensorBoardHook>(TensorBoardOptions{.log_dir = folder / "board"});
  loop.add<EarlyStoppingHook>(EarlyStoppingOptions{.patience = kSteps, .console = silent});
  loop.add<NanGuardHook>();
  loop.add<LambdaHook>(LambdaOptions{.on_step_end = [](Context&) {}});
  loop.add<CheckpointHook>(CheckpointOptions{
      .output_dir = folder / "checkpoints",
      .save = [&job](const fs::path& path) { torch::save(job.model, path.string()); },
      .goal = MetricGoal{},
      .console = silent});
  return loop.add<FlightRecorderHook>(FlightRecorderOptions{
      .output_dir = folder / "run", .gzip = true, .save_on_signal = SIGUSR2, .console = silent});
}

/// A schedule and a budget exclude each other, as do the engines.
ProfilingOptions every_option(int variant, const ScratchFolder& folder) {
  static const Peak peak = measure_peak();
  ProfilingOptions options{
      .profile_memory = true,
      .with_flops = true,
      .output_dir = folder / "run",
      .gzip = true,
      .on_trace_ready = [](Profiler& ready) { CHECK_FALSE(ready.key_averages().empty()); },
      .engine = variant == 2 ? Engine::kineto : Engine::native,
      .activities = {ProfilerActivity::cpu, ProfilerActivity::cuda},
      .rank = 0,
      .with_modules = true,
      .peak = peak,
      .nvtx = STEPSCOPE_HAS_NVTX,
      .world_size = 1,
      .store = RankStore::file(folder / "store")};
  if (variant == 1) {
    options.overhead_budget = 0.5;
  } else {
    options.schedule = Schedule{.wait = 1, .warmup = 1, .active = 3};
  }
  return options;
}

}  // namespace

TEST_CASE("with every hook and option on, losses and weights are an unprofiled run's") {
  const auto make_job = GENERATE(&resnet_job, &transformer_job, &gan_job);
  const int variant = GENERATE(0, 1, 2);
  std::vector<torch::Tensor> losses(kSteps);

  torch::manual_seed(0);
  const Job plain = make_job();
  std::ranges::generate(losses, plain.step);
  const std::vector<std::string> expected = outcome_of(plain, losses);

  torch::manual_seed(0);
  const Job job = make_job();
  const ScratchFolder folder;
  const ProfilingOptions options = every_option(variant, folder);
  Loop loop;
  auto& profiler = loop.add<ProfilingHook>(options);
  if (options.engine == Engine::native) {
    profiler.watch(job.model);
  }
  FlightRecorderHook& recorder = add_other_hooks(loop, job, folder);
  for (torch::Tensor& loss : loop.epoch(losses)) {
    loss = job.step();
    loop.log("loss", loss.item<double>());
    if (loop.due(every(5))) {
      recorder.save();
      const auto pass = loop.validation();
      loop.log("loss", loss.item<double>());
    }
  }
  loop.finish();

  CHECK((outcome_of(job, losses) == expected));
  CHECK(calls(profiler.key_averages(), "aten::mm") > 0);
  CHECK(recorder.incidents().size() >= 2);
  CHECK_FALSE(fs::is_empty(folder / "checkpoints"));
}

}  // namespace test
