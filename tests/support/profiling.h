#pragma once

#include <stepscope/stepscope.h>
#include <catch2/generators/catch_generators.hpp>

#include <functional>
#include <utility>

#include "support/checks.h"
#include "support/workloads.h"

// A macro, because Catch tells generators apart by their line.
#define EACH_ENGINE() GENERATE(stepscope::Engine::native, stepscope::Engine::kineto)

namespace test {

inline stepscope::Profile profile_of(const std::function<void()>& work,
                                     stepscope::ProfilingOptions options = {}) {
  stepscope::Profiler profiler(std::move(options));
  profiler.start();
  work();
  profiler.stop();
  return profiler.profile();
}

}  // namespace test
