#pragma once

#include <stepscope/stepscope.h>

#include <functional>
#include <utility>

#include "capture/kineto/made_up_device.h"
#include "support/checks.h"

namespace test {

/// With a tracer that starts afresh.
inline stepscope::ProfilingOptions on_device(stepscope::ProfilingOptions options = {}) {
  reset_tracer();
  options.activities = {stepscope::ProfilerActivity::cpu, stepscope::ProfilerActivity::privateuse1};
  return options;
}

inline void run_steps(stepscope::Profiler& profiler, int steps, const std::function<void()>& step) {
  profiler.start();
  for (; steps > 0; --steps) {
    step();
    profiler.step();
  }
  profiler.stop();
}

}  // namespace test
