// A signal handler calls exit() while the profiler holds its locks. Usage: interrupted FOLDER

#include <stepscope/stepscope.h>

#include <csignal>
#include <cstdlib>
#include <iostream>

#include "support/allocation_watch.h"
#include "support/workloads.h"

namespace {

void signal_once() {
  test::on_allocation = nullptr;
  std::raise(SIGTERM);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: interrupted FOLDER\n";
    return 2;
  }
  std::signal(SIGTERM, [](int) { std::exit(7); });
  stepscope::Profiler profiler({.output_dir = argv[1], .worker_name = "w"});
  profiler.start();
  for (int step = 0; step < 3; ++step) {
    test::run_adds(1);
    static_cast<void>(profiler.trace_files());  // Waits for the earlier steps' files.
    // Ending a step allocates under the locks, which gives the signal a sure place to land.
    test::on_allocation = step == 2 ? signal_once : nullptr;
    profiler.step();
  }
}
