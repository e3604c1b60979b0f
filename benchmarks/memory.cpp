#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <malloc.h>
#include <stepscope/stepscope.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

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

double megabytes_in(const std::filesystem::path& folder) {
  std::uintmax_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    std::error_code gone;
    const std::uintmax_t size = entry.file_size(gone);
    bytes += gone ? 0 : size;
  }
  return static_cast<double>(bytes) / 1e6;
}

/// The first fifth of the run fills the buffers.
void watch_growth(const Workload& workload, std::int64_t steps, stepscope::Loop& loop,
                  const Scratch& scratch) {
  malloc_trim(0);  // Otherwise growth could hide in what earlier benchmarks freed.
  const std::int64_t fifth = std::max<std::int64_t>(steps / 5, 1);
  Usage early;
  Usage latest;
  for (std::int64_t done = 1; done <= steps; ++done) {
    {
      const auto step = loop.step();
      workload.step();
    }
    if (done % fifth == 0) {
      latest = measure_usage();
      early = done == fifth ? latest : early;
      std::printf("  after %7lld steps: %7.2f MB resident, %6.2f MB of heap, %6.2f MB on disk\n",
                  static_cast<long long>(done), latest.resident_mb, latest.heap_mb,
                  megabytes_in(scratch.path()));
      std::fflush(stdout);
    }
  }
  loop.finish();
  const double ratio = latest.resident_mb / early.resident_mb;
  std::printf("  resident memory: %.4f times (target: flat, under 1.01): %s\n", ratio,
              verdict(ratio < 1.01));
}

/// The most that was resident since the last call.
double take_peak_mb() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  double kilobytes = 0;
  status >> kilobytes;
  std::ofstream("/proc/self/clear_refs") << "5";
  return kilobytes * 1024 / 1e6;
}

void watch_many_threads(bool share_shapes, std::size_t max_event_bytes) {
  constexpr std::int64_t kThreads = 80;
  constexpr std::int64_t kShapes = 10'000;
  malloc_trim(0);
  take_peak_mb();
  const double before_mb = measure_usage().resident_mb;
  stepscope::Profiler profiler({.max_event_bytes = max_event_bytes});
  profiler.start();
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (std::int64_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([=] {
      for (std::int64_t length = 0; length < kShapes; ++length) {
        at::empty({0, length, share_shapes ? 0 : thread}).is_same_size(at::empty({0}));
      }
    });
  }
  threads.clear();
  const double recording_mb = take_peak_mb() - before_mb;
  const stepscope::KeyAverages rows = profiler.key_averages();
  profiler.stop();
  const auto row = std::ranges::find(rows, "aten::is_same_size", &stepscope::KeyAverage::key);
  if (row == rows.end() || row->count != kThreads * kShapes) {
    throw std::runtime_error("the table does not have every thread's calls");
  }
  const double target_mb = 400 + (static_cast<double>(max_event_bytes) / 1e6);
  std::printf(
      "  %s shapes, %3zu MiB for events: %4.0f MB (target: %.0f): %s; %4.0f MB with a table\n",
      share_shapes ? " the same" : "their own", max_event_bytes >> 20U, recording_mb, target_mb,
      verdict(recording_mb <= target_mb), take_peak_mb() - before_mb);
}

/// The first fifth of the step fills the buffers.
void watch_one_long_step(std::int64_t operators) {
  malloc_trim(0);
  stepscope::Profiler profiler({.max_event_bytes = 0});
  const at::Tensor tensor = at::empty({1});
  profiler.start();
  const stepscope::Scope round_them_all("one range");
  double early_mb = 0;
  double latest_mb = 0;
  take_peak_mb();
  for (int fifth = 1; fifth <= 5; ++fifth) {
    for (std::int64_t call = 0; call < operators / 5; ++call) {
      tensor.is_same_size(tensor);
    }
    latest_mb = take_peak_mb();
    early_mb = fifth == 1 ? latest_mb : early_mb;
    std::printf("  up to %8lld operators: at most %7.2f MB resident\n",
                static_cast<long long>(fifth) * (operators / 5), latest_mb);
  }
  profiler.step();
  const stepscope::KeyAverages rows = profiler.key_averages();
  const auto row = std::ranges::find(rows, "aten::is_same_size", &stepscope::KeyAverage::key);
  if (row == rows.end() || row->count != operators / 5 * 5) {
    throw std::runtime_error("the table does not have every call of the step");
  }
  std::printf("  resident memory: %.4f times (target: flat, under 1.01): %s\n",
              latest_mb / early_mb, verdict(latest_mb / early_mb < 1.01));
}

}  // namespace

void report_memory(const Workload& workload, std::int64_t steps) {
  std::printf("\nMemory within one step, with max_event_bytes = 0\n");
  watch_one_long_step(10 * steps);

  std::printf("\nPeak memory added by 80 threads with 10,000 shapes each\n");
  for (const bool share_shapes : {true, false}) {
    watch_many_threads(share_shapes, 0);
    watch_many_threads(share_shapes, stepscope::ProfilingOptions().max_event_bytes);
  }

  const Scratch scratch;
  std::printf("\nMemory with max_event_bytes = 0, recording every step. %s\n",
              workload.title.c_str());
  stepscope::Loop every_step;
  every_step.add<stepscope::ProfilingHook>(stepscope::ProfilingOptions{.max_event_bytes = 0});
  watch_growth(workload, steps, every_step, scratch);

  // Steps this short need a large budget to be recorded at all.
  std::printf(
      "\nMemory with a flight recorder, a 20%% budget, 2 MiB of events and 8 MiB of traces\n");
  stepscope::Loop always_on;
  always_on.add<stepscope::FlightRecorderHook>(
      stepscope::FlightRecorderOptions{.output_dir = scratch.path()});
  const auto& hook = always_on.add<stepscope::ProfilingHook>(
      stepscope::ProfilingOptions{.output_dir = scratch.path(),
                                  .overhead_budget = 0.2,
                                  .max_event_bytes = 2U << 20U,
                                  .max_disk_bytes = 8U << 20U});
  watch_growth(workload, steps, always_on, scratch);
  std::printf("  %lld steps were recorded\n", static_cast<long long>(hook.recorded_steps()));
}

}  // namespace bench
