#pragma once

#include <stepscope/profiling_options.h>

#include <string>

#include "run_folder/run_command.h"

// What `stepscope run` asked for, from the environment.

namespace stepscope::injected {

struct Settings {
  ProfilingOptions options;
  std::string step_marker;  ///< Empty: an optimizer ends steps.
  std::string request;      ///< If not empty, each range of this name is a step.
};

/// `command` gives the callbacks.
Settings read_settings(detail::RunCommand command = {});

}  // namespace stepscope::injected
