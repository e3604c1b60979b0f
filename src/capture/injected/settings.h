#pragma once

#include <stepscope/profiling_options.h>

#include <string>

// What `stepscope run` asked for, from the environment.

namespace stepscope::injected {

struct Settings {
  ProfilingOptions options;
  std::string step_marker;  ///< Empty: an optimizer ends steps.
  std::string request;      ///< If not empty, each range of this name is a step.
};

/// `on_tick` is as in `RunCommand`.
Settings read_settings(void (*on_tick)(bool is_ending) = nullptr);

}  // namespace stepscope::injected
