#pragma once

#include <stepscope/analysis_results.h>

#include "base/json_output.h"

// The same in summaries and in analyses.

namespace stepscope::detail {

inline Json memory_json(const MemoryAnalysis& memory) {
  const auto held_json = [](const HeldMemory& held) {
    return Json{{"op", held.op},
                {"input_shapes", held.input_shapes},
                {"layer", held.layer},
                {"bytes", held.bytes},
                {"blocks", held.blocks}};
  };
  const auto step_json = [](const StepMemory& step) {
    return Json{{"step", step.step},
                {"allocated_bytes", step.allocated_bytes},
                {"freed_bytes", step.freed_bytes},
                {"net_bytes", step.net_bytes},
                {"peak_bytes", step.peak_bytes},
                {"live_bytes", step.live_bytes}};
  };
  return {{"device", or_null(memory.device)},
          {"peak_bytes", memory.peak_bytes},
          {"peak_step", or_null(memory.peak_step)},
          {"alive_at_peak", array_of(memory.alive_at_peak, held_json)},
          {"steps", array_of(memory.steps, step_json)}};
}

}  // namespace stepscope::detail
