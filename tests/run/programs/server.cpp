// A ranking server. Four threads each wait for a request, score its candidates in about 1 ms, and
// wait again. One request has far more candidates than the others.

#include <ATen/record_function.h>
#include <torch/torch.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "programs.h"
#include "timing.h"

namespace server {
namespace {

constexpr int kThreads = 4;
constexpr int kItems = 100'000;
constexpr int kFeatures = 256;
constexpr int kUsualCandidates = 160;
constexpr int kMostCandidates = 80 * kUsualCandidates;

class Ranker {
 public:
  /// Ranks once, so that no client waits for what LibTorch sets up at its first call.
  Ranker() {
    scorer_->eval();
    best_of(kUsualCandidates);
  }

  std::int64_t best_of(int candidates) {
    const c10::InferenceMode inference;
    const torch::Tensor ids = torch::randint(kItems, {candidates}, torch::kLong);
    return scorer_->forward(items_.index_select(0, ids)).argmax().item<std::int64_t>();
  }

 private:
  torch::Tensor items_ = torch::randn({kItems, kFeatures});
  torch::nn::Sequential scorer_{torch::nn::Linear(kFeatures, 512), torch::nn::ReLU(),
                                torch::nn::Linear(512, 128), torch::nn::ReLU(),
                                torch::nn::Linear(128, 1)};
};

/// Stands in for reading from a socket.
void wait_for_request(std::mt19937& random) {
  std::this_thread::sleep_for(std::chrono::microseconds(2'000 + random() % 8'000));
}

/// Returns the latency in microseconds.
double handle_request(Ranker& ranker, int candidates) {
  RECORD_USER_SCOPE("request");
  Stopwatch watch;
  ranker.best_of(candidates);
  return watch.lap();
}

template <typename Work>
void on_each_thread(const Work& work) {
  std::array<std::jthread, kThreads> threads;
  for (int index = 0; index < kThreads; ++index) {
    threads[index] = std::jthread([&work, index] {
      at::init_num_threads();
      std::mt19937 random(index);
      work(index, random);
    });
  }
}

double percentile(const std::vector<double>& sorted, std::size_t percent) {
  return sorted[(sorted.size() * percent + 99) / 100 - 1];
}

}  // namespace

void run(int requests_per_thread) {
  Stopwatch watch;
  Ranker ranker;
  const double setup_us = watch.lap();
  const int requests = kThreads * requests_per_thread;
  std::vector<double> latencies(requests);
  on_each_thread([&](int thread, std::mt19937& random) {
    for (int request = thread; request < requests; request += kThreads) {
      wait_for_request(random);
      latencies[request] =
          handle_request(ranker, request == requests / 2 ? kMostCandidates : kUsualCandidates);
    }
  });

  std::ranges::sort(latencies);
  const nlohmann::json truth{
      {"steps", requests},
      {"step_us", std::reduce(latencies.begin(), latencies.end()) / requests},
      {"setup_us", setup_us},
      {"p50_us", percentile(latencies, 50)},
      {"p99_us", percentile(latencies, 99)},
      {"slowest_us", latencies.back()},
      {"operators", {{"aten::addmm", 3 * requests}, {"aten::argmax", requests}}}};
  std::cout << truth << '\n';
}

void run_until_killed() {
  Ranker ranker;
  std::cout << "serving\n" << std::flush;
  on_each_thread([&](int /*thread*/, std::mt19937& random) {
    while (true) {
      wait_for_request(random);
      handle_request(ranker, kUsualCandidates);
    }
  });
}

}  // namespace server
