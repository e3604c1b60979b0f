#pragma once

#include <algorithm>
#include <array>
#include <random>
#include <string>

#include "support/made_up_trace.h"

namespace test {

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  /// From `low` to `high`, both included.
  int operator()(int low, int high) {
    return low + static_cast<int>(engine_() % static_cast<unsigned>(high - low + 1));
  }

 private:
  std::mt19937 engine_;
};

/// Steps of operators, fetches, launches, collectives and waits, with a device that lags behind.
inline MadeUpTrace random_gpu_trace(unsigned seed) {
  Dice dice(seed);
  MadeUpTrace trace;
  std::int64_t now = 1000;
  std::array<std::int64_t, 2> stream_free{};
  const auto next = [&](int longest) {
    const std::int64_t start = now + dice(1, 3);
    now = start + dice(1, longest);
    return Span{start, now};
  };
  const auto launch = [&](const char* category, const std::string& name, int stream) {
    const Span call = next(20);
    const std::int64_t start = std::max(call.start, stream_free.at(stream)) + dice(0, 60);
    stream_free.at(stream) = start + dice(0, 200);
    trace.work(category, name, {start, stream_free.at(stream)},
               dice(0, 9) == 0 ? 0 : trace.launch(call), stream,
               R"("bytes":4096,"blocks per SM":1.5)");
  };
  for (int step = 0, steps = dice(1, 5); step < steps; ++step) {
    const std::int64_t step_start = now += dice(0, 50);
    trace.range("enumerate(DataLoader)#x.__next__", next(300));
    for (int count = dice(0, 12); count > 0; --count) {
      const std::int64_t start = now += dice(1, 30);
      const int kind = dice(0, 6);
      if (kind == 0) {
        launch("kernel", "ncclKernel_AllReduce", 1);
        trace.range("nccl:all_reduce", {start, ++now});
      } else if (kind == 1) {
        now = std::max({now, stream_free[0], stream_free[1]}) + 1;
        trace.call("cudaDeviceSynchronize", {start, now});
      } else {
        launch("kernel", "kernel" + std::to_string(dice(0, 3)), 0);
        launch(kind == 2 ? "gpu_memcpy" : "gpu_memset", "Memcpy HtoD", dice(0, 1));
        trace.op(kind == 3 ? "autograd::engine::evaluate_function: X" : "aten::mm", {start, ++now});
      }
    }
    trace.step(step, {step_start, now += dice(1, 40)});
  }
  return trace;
}

}  // namespace test
