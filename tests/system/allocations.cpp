// Counts the allocations of many operators, unprofiled and in a recorded step, and prints JSON.
// Usage: allocations MAX_EVENT_BYTES

#include <stepscope/stepscope.h>

#include <cstdint>
#include <iostream>
#include <string>

#include "support/allocation_watch.h"
#include "support/workloads.h"

namespace {

std::int64_t allocations_of_adds() {
  static std::int64_t count = 0;
  test::run_adds(10);  // A key's first call allocates.
  count = 0;
  test::on_allocation = [] { ++count; };
  test::run_adds(100'000);
  test::on_allocation = nullptr;
  return count;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: allocations MAX_EVENT_BYTES\n";
    return 2;
  }
  const std::int64_t unprofiled = allocations_of_adds();
  stepscope::Profiler profiler({.max_event_bytes = std::stoul(argv[1])});
  profiler.start();
  const std::int64_t recorded = allocations_of_adds();
  profiler.stop();
  std::cout << R"({"unprofiled": )" << unprofiled << R"(, "recorded": )" << recorded
            << R"(, "table": )" << profiler.key_averages().to_json() << "}\n";
}
