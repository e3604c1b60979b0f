// A trainer that knows nothing of stepscope, with a fault to choose. Tests find each fault's line
// by the word in its comment.

#include <torch/data.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/sgd.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <latch>
#include <mutex>
#include <string>
#include <thread>

namespace {

constexpr std::int64_t kWidth = 256;

inline double evaluate_position(double seed, int moves) {
  double score = seed;
  // clang-format off
  for (int move = 0; move < moves; ++move) { score = std::sqrt(score + move); }  // fault: self-play
  // clang-format on
  return score;
}

[[gnu::noinline]] void play_games(const std::atomic<bool>& is_done, std::atomic<double>& result) {
  while (!is_done) {
    result = evaluate_position(result, 200'000);
  }
}

struct Images : torch::data::Dataset<Images> {
  int passes;

  explicit Images(int smoothing_passes) : passes(smoothing_passes) {}

  torch::data::Example<> get(std::size_t index) override {
    auto level = static_cast<double>(index);
    // clang-format off
    for (int pass = 0; pass < passes; ++pass) { level = std::sqrt(level + pass); }  // fault: transform
    // clang-format on
    return {torch::full({kWidth}, level / 100), torch::zeros({1})};
  }
  [[nodiscard]] std::optional<std::size_t> size() const override { return 1U << 20U; }
};

torch::Tensor scaled(const torch::Tensor& small, const torch::Tensor& large) {
  torch::Tensor result = small.mul(1.01);
  result = result.mul(0.99);
  result = result.mul(1.02);
  const torch::Tensor unused = large.mul(1.5);  // fault: mul
  result = result.mul(0.98);
  return result.mul(1.0);
}

void lock_in_opposite_orders() {
  std::mutex first;
  std::mutex second;
  std::latch both_hold_one(2);
  const std::jthread other([&] {
    const std::scoped_lock held(second);
    both_hold_one.arrive_and_wait();
    const std::scoped_lock wanted(first);  // fault: first-lock
  });
  const std::scoped_lock held(first);
  both_hold_one.arrive_and_wait();
  const std::scoped_lock wanted(second);  // fault: second-lock
}

}  // namespace

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  const std::string fault = count > 1 ? arguments[1] : "";
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(2500);
  at::set_num_threads(1);
  torch::nn::Linear first(kWidth, 1024);
  torch::nn::Linear second(1024, kWidth);
  torch::optim::SGD optimizer({first->weight, second->weight}, 1e-5);
  const torch::Tensor large = torch::ones({2048, 2048});

  std::atomic<bool> is_done = fault != "self-play";
  std::atomic<double> score = 0;
  const std::jthread player([&] { play_games(is_done, score); });
  const auto loader = torch::data::make_data_loader<torch::data::samplers::SequentialSampler>(
      Images(fault == "transform" ? 50'000 : 0).map(torch::data::transforms::Stack<>()),
      torch::data::DataLoaderOptions(64).workers(fault == "transform" ? 2 : 0));
  torch::Tensor inputs = torch::ones({64, kWidth});
  const int fewest_steps = fault == "deadlock" || fault == "slow-step" ? 200 : 0;
  int step = 0;
  for (auto batch = loader->begin(); step < fewest_steps || std::chrono::steady_clock::now() < end;
       ++step) {
    if (fault == "deadlock" && step == 15) {
      lock_in_opposite_orders();
    }
    if (fault == "slow-step" && step == 150) {
      std::this_thread::sleep_for(std::chrono::seconds(1));  // fault: slow-step
    }
    if (fault == "transform") {
      inputs = batch->data;
      ++batch;
    }
    torch::Tensor hidden = first(inputs).relu();
    if (fault == "mul") {
      hidden = scaled(hidden, large);
    }
    if (fault == "clone") {
      const torch::Tensor copy = large.clone();  // fault: clone
    }
    optimizer.zero_grad();
    second(hidden).square().mean().backward();
    optimizer.step();
  }
  is_done = true;
}
