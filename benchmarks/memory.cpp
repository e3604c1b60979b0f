#include <malloc.h>
#include <stepscope/stepscope.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>

#include "bench.h"

namespace bench {
namespace {

struct Usage {
  double resident_mb = 0;
  double heap_mb = 0;
};

Usage measure_usage() {
  double total_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  const struct mallinfo2 heap = mallinfo2();
  return {.resident_mb = resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / 1e6,
          .heap_mb = static_cast<double>(heap.uordblks + heap.hblkhd) / 1e6};
}

}  // namespace

void report_memory(const Workload& workload, std::int64_t steps) {
  constexpr std::int64_t kEarlySteps = 1000;
  std::printf("\nMemory with max_event_bytes = 0, recording every step of the MLP\n");
  malloc_trim(0);  // Otherwise growth could hide in what earlier benchmarks freed.

  stepscope::Loop loop;
  const auto& hook =
      loop.add<stepscope::ProfilingHook>(stepscope::ProfilingOptions{.max_event_bytes = 0});
  Usage early;
  Usage latest;
  for (std::int64_t done = 1, report_at = kEarlySteps; done <= steps; ++done) {
    {
      const auto step = loop.step();
      workload.step();
    }
    if (done == report_at || done == steps) {
      latest = measure_usage();
      early = done <= kEarlySteps ? latest : early;
      report_at *= 10;
      std::printf("  after %7lld steps: %8.2f MB resident, %7.2f MB of heap in use\n",
                  static_cast<long long>(hook.recorded_steps()), latest.resident_mb,
                  latest.heap_mb);
      std::fflush(stdout);
    }
  }
  loop.finish();
  const double ratio = latest.resident_mb / early.resident_mb;
  std::printf("  resident memory: %.4f times (target: flat, under 1.01): %s\n", ratio,
              ratio < 1.01 ? "met" : "MISSED");
}

}  // namespace bench
