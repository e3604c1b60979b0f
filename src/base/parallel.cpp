#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <vector>

namespace stepscope::detail {

std::size_t worker_count_for(std::size_t tasks) {
  // Not hardware_concurrency(), which may count cores that this job was not given.
  cpu_set_t allowed;
  const int cores =
      ::sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  return std::min(tasks, static_cast<std::size_t>(cores));
}

void run_in_parallel(std::size_t tasks, const ParallelTask& run,
                     const std::function<void()>& tick) {
  if (tasks == 1 && !tick) {
    run(0, 0);
    return;
  }
  std::atomic<std::size_t> next{0};
  const auto work = [&](std::size_t worker) {
    for (std::size_t task = next++; task < tasks; task = next++) {
      run(task, worker);
    }
  };
  std::vector<std::future<void>> workers;
  try {
    for (std::size_t worker = worker_count_for(tasks); worker-- > 0;) {
      workers.push_back(std::async(std::launch::async, work, worker));
    }
    for (std::future<void>& worker : workers) {
      while (tick && worker.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
        tick();
      }
      worker.get();
    }
  } catch (...) {
    next = tasks;
    throw;
  }
}

}  // namespace stepscope::detail
