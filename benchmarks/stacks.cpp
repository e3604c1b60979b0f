// Interrupts real models a million times, far more often than the sampler does, and walks each
// stack. Usage: bench_stacks [SAMPLES]

#include <ATen/Parallel.h>

#include <atomic>
#include <cstdio>
#include <list>
#include <string>
#include <thread>

#include "bench.h"
#include "capture/samples/proc_threads.h"
#include "capture/samples/sample_signal.h"
#include "capture/stacks/stack_locks.h"
#include "capture/stacks/stack_namer.h"

namespace {

using namespace stepscope::detail;

struct Tally {
  std::int64_t samples = 0;
  std::int64_t rooted = 0;
  std::int64_t without_table = 0;
};

Tally interrupt(const bench::Workload& workload, std::int64_t samples) {
  constexpr std::int64_t kPeriodNs = 150'000;
  workload.step();
  const SampleSignal signal;
  std::list<ThreadTimer> timers;
  for (const pid_t thread : list_threads()) {
    timers.emplace_back(thread, signal.number(), CLOCK_MONOTONIC).set(kPeriodNs, kPeriodNs);
  }
  Tally tally;
  std::atomic<bool> is_done = false;
  std::thread walker([&] {
    StackNamer namer;
    while (tally.samples < samples) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      SampleSignal::collect([&](Interruption& each) {
        RawStack stack;
        std::unique_lock lock(code_mutex());
        refresh_loaded_code();
        tally.rooted += walk_native_stack(each.registers, each.memory, stack.native) ? 1 : 0;
        lock.unlock();
        tally.without_table += std::ranges::all_of(stack.native, &NativeFrame::function) ? 0 : 1;
        tally.samples += namer.name(stack).frames.empty() ? 0 : 1;
      });
    }
    is_done = true;
  });
  while (!is_done) {
    workload.step();
  }
  walker.join();
  return tally;
}

}  // namespace

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  const std::int64_t samples = count > 1 ? std::stoll(arguments[1]) : 1'000'000;
  std::printf("\n%-14s %8s %10s %18s %16s\n", "model", "threads", "samples", "without a table",
              "reach the root");
  for (const int threads : {1, 2}) {
    for (const char* name : {"cnn", "transformer"}) {
      const bench::Workload workload = bench::make_workload(name);
      at::set_num_threads(threads);
      const Tally tally = interrupt(workload, samples / 4);
      const auto percent = [&](std::int64_t part) {
        return 100.0 * static_cast<double>(part) / static_cast<double>(tally.samples);
      };
      std::printf("%-14s %8d %10lld %17.1f%% %15.3f%% (target: 99%%): %s\n", name, threads,
                  static_cast<long long>(tally.samples), percent(tally.without_table),
                  percent(tally.rooted), bench::verdict(percent(tally.rooted) >= 99));
      std::fflush(stdout);
    }
  }
}
