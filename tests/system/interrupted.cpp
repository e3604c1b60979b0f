// A signal handler calls exit() while the profiler holds its locks. Usage: interrupted FOLDER

#include <stepscope/stepscope.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <new>
#include <utility>

#include "support/workloads.h"

namespace {

thread_local bool signal_at_next_allocation = false;

}  // namespace

// Ending a step allocates under the locks, which gives the signal a sure place to land.
void* operator new(std::size_t size) {
  if (std::exchange(signal_at_next_allocation, false)) {
    std::raise(SIGTERM);
  }
  void* const memory = std::malloc(size == 0 ? 1 : size);
  return memory != nullptr ? memory : throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*size*/) noexcept {
  operator delete(memory);
}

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
    signal_at_next_allocation = step == 2;
    profiler.step();
  }
}
