// A trainer with a ProfilingHook that watches its model, and writes to ./profile.

#include <stepscope/hooks/profiling_hook.h>
#include <stepscope/loop.h>
#include <torch/nn/module.h>

#include <exception>
#include <iostream>
#include <string>

#include "training.h"

namespace {

stepscope::ProfilingOptions options_for(const std::string& device, const std::string& engine) {
  stepscope::ProfilingOptions options{.output_dir = "profile"};
  if (engine != "default") {
    options.engine = engine == "native" ? stepscope::Engine::native : stepscope::Engine::kineto;
    options.activities = {device == "cuda" ? stepscope::ProfilerActivity::cuda
                                           : stepscope::ProfilerActivity::cpu};
  }
  return options;
}

void train(const std::string& device, int steps, const std::string& engine) {
  const Training training = make_training(device);
  training.step();  // The first step of each thread also sets cuBLAS up.
  training.wait();

  stepscope::Loop loop;
  loop.add<stepscope::ProfilingHook>(options_for(device, engine)).watch(*training.model, "net");
  for (int done = 0; done < steps; ++done) {
    const auto step = loop.step();
    training.step();
  }
  loop.finish();
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) {
    std::cerr << "Usage: hooked_trainer DEVICE STEPS default|native|kineto\n";
    return 2;
  }
  try {
    train(arguments[1], std::stoi(arguments[2]), arguments[3]);
  } catch (const std::exception& error) {
    std::cerr << "hooked_trainer: " << error.what() << '\n';
    return 1;
  }
}
