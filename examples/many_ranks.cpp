// Ranks that share only a TCPStore. Rank 1 is slow, and rank 0 says so. Start one for each rank:
//
//   many_ranks 0 2 127.0.0.1 29500 & many_ranks 1 2 127.0.0.1 29500

#include <ATen/ops/mm.h>
#include <ATen/ops/ones.h>
#include <stepscope/stepscope.h>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <chrono>
#include <exception>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

/// Stands for the exchange of gradients.
void wait_for_all(c10d::Store& store, int step, int world_size) {
  const std::string key = "step/" + std::to_string(step);
  if (store.add(key, 1) == world_size) {
    store.set(key + "/done", std::vector<std::uint8_t>{1});
  }
  store.wait({key + "/done"});
}

void train(int rank, int world_size, const std::string& host, int port) {
  c10d::TCPStoreOptions serving;
  serving.port = static_cast<std::uint16_t>(port);
  serving.isServer = rank == 0;
  serving.numWorkers = world_size;
  const auto store = c10::make_intrusive<c10d::TCPStore>(host, serving);

  const auto profiling = std::make_shared<stepscope::ProfilingHook>(
      stepscope::ProfilingOptions{.rank = rank, .world_size = world_size, .store = store});
  stepscope::Loop loop;
  loop.add(profiling);
  const at::Tensor weights = at::ones({64, 64});
  for (int step = 0; step < 50; ++step) {
    const auto open = loop.step();
    {
      const auto phase = loop.phase("data");
      std::this_thread::sleep_for(std::chrono::milliseconds(rank == 1 ? 20 : 2));
    }
    at::mm(weights, weights);
    const auto phase = loop.phase("communication");
    wait_for_all(*store, step, world_size);
  }
  loop.finish();  // Rank 0 waits here for the others' last summaries.

  if (rank == 0) {
    const stepscope::Profile job = profiling->job_profile();
    std::cout << job.key_averages().table() << '\n' << stepscope::analyze(job).to_text();
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() != 4) {
    std::cerr << "Usage: many_ranks RANK WORLD_SIZE HOST PORT\n";
    return 2;
  }
  train(std::stoi(arguments[0]), std::stoi(arguments[1]), arguments[2], std::stoi(arguments[3]));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
