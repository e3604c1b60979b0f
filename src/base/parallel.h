#pragma once

#include <cstddef>
#include <functional>

namespace stepscope::detail {

using ParallelTask = std::function<void(std::size_t task, std::size_t worker)>;

std::size_t worker_count_for(std::size_t tasks);

/// Runs each task on one of `worker_count_for(tasks)` threads. The calling thread runs `tick` about
/// ten times a second meanwhile. The first exception passes on, once every thread has stopped.
void run_in_parallel(std::size_t tasks, const ParallelTask& run,
                     const std::function<void()>& tick = {});

}  // namespace stepscope::detail
