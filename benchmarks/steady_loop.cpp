// One arm of always_on.py: trains for a while, and prints the processor time of a step, in all and
// on the loop's own thread.

#include <chrono>
#include <cstdio>
#include <ctime>
#include <iostream>
#include <string>
#include <thread>

#include "bench.h"

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("Usage: bench_steady_loop WORKLOAD SECONDS\n", stderr);
    return 2;
  }
  // Until a process has had a second thread, the C and C++ runtimes skip their atomic instructions.
  // Any loader or thread pool ends that, as our threads do.
  std::thread([] {}).join();
  using bench::seconds_on;
  const bench::Workload workload = bench::make_workload(argv[1]);
  const std::chrono::duration<double> length(std::stod(argv[2]));
  const auto train_for = [&](std::chrono::duration<double> time, int fewest_steps) {
    const auto end = std::chrono::steady_clock::now() + time;
    int steps = 0;
    for (; steps < fewest_steps || std::chrono::steady_clock::now() < end; ++steps) {
      workload.step();
    }
    return steps;
  };
  // Past the first 100 steps, the writing of their traces, and the sampler's one-time costs.
  train_for(std::chrono::seconds(5), 200);
  const double all = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
  const double own = seconds_on(CLOCK_THREAD_CPUTIME_ID);
  const int steps = train_for(length, 1);
  std::cout << (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - all) / steps << ' '
            << (seconds_on(CLOCK_THREAD_CPUTIME_ID) - own) / steps << '\n';
}
