#pragma once

#include <memory>
#include <string>
#include <vector>

#include "capture/samples/moment.h"
#include "capture/stacks/stack_namer.h"
#include "model/samples.h"

namespace stepscope::detail {

struct RawSample {
  /// Null for the processor time of threads that could not be sampled.
  std::shared_ptr<const RawStack> stack{};
  std::string thread{};
  SampledTime time{};
  Moment moment{};
  Label range = 0;
  bool on_loop_thread = false;
  /// It is one of a pool that waits at one place, or has not run for a long time.
  bool seems_idle = false;
};

using RawSamples = std::vector<RawSample>;

}  // namespace stepscope::detail
