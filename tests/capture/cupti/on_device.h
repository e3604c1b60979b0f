#pragma once

#include <chrono>

#include "capture/cupti/stand_in.h"
#include "support/profiling.h"

namespace test {

using namespace std::chrono_literals;
using namespace stepscope;

inline ProfilingOptions on_device(ProfilingOptions options = {}) {
  options.engine = Engine::native;
  options.activities = {ProfilerActivity::cpu, ProfilerActivity::cuda};
  return options;
}

inline void run_kernel(std::chrono::nanoseconds time, std::int64_t length = 4,
                       const char* name = "_Z4gemmPf") {
  run_op("my::product", length, [&] { stand_in::launch(name, time); });
}

inline bool warns(const Profile& profile, std::string_view words) {
  return std::ranges::any_of(profile.warnings(), [&](const std::string& warning) {
    return warning.find(words) != std::string::npos;
  });
}

}  // namespace test
