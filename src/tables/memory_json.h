#pragma once

#include <stepscope/memory.h>

#include "base/json_output.h"
#include "tables/lines.h"

// The same in summaries and in analyses.

namespace stepscope::detail {

/// `object` with a member for each kind.
inline Json with_kinds(Json object, const MemoryByKind& bytes) {
  for (const MemoryKind kind : kMemoryKinds) {
    object[name_of(kind)] = bytes[kind];
  }
  return object;
}

inline Json over_step_json(const std::optional<MemoryOverStep>& curve) {
  const auto point_json = [](const MemoryPoint& point) {
    return with_kinds({{"time_us", point.time_us}, {"phase", point.phase}}, point);
  };
  return curve ? Json{{"step", curve->step}, {"points", array_of(curve->points, point_json)}}
               : Json();
}

inline Json memory_json(const MemoryAnalysis& memory) {
  const auto held_json = [](const HeldMemory& held) {
    return Json{{"op", held.op},       {"input_shapes", held.input_shapes},
                {"layer", held.layer}, {"kind", name_of(held.kind)},
                {"bytes", held.bytes}, {"blocks", held.blocks}};
  };
  const auto step_json = [](const StepMemory& step) {
    return Json{{"step", step.step},
                {"allocated_bytes", step.allocated_bytes},
                {"freed_bytes", step.freed_bytes},
                {"net_bytes", step.net_bytes},
                {"peak_bytes", step.peak_bytes},
                {"live_bytes", step.live_bytes}};
  };
  const auto of_layer = [](const MemoryOfLayer& row) {
    return with_kinds({{"layer", row.layer}}, row);
  };
  const auto of_line = [](const MemoryOfLine& row) {
    return with_kinds({{"location", location_json(row.location)}}, row);
  };
  return {{"device", or_null(memory.device)},
          {"peak_bytes", memory.peak_bytes},
          {"peak_step", or_null(memory.peak_step)},
          {"covered_steps", or_null(memory.covered_steps)},
          {"at_peak", with_kinds(Json::object(), memory.at_peak)},
          {"by_layer", array_of(memory.by_layer, of_layer)},
          {"by_line", array_of(memory.by_line, of_line)},
          {"over_step", over_step_json(memory.over_step)},
          {"alive_at_peak", array_of(memory.alive_at_peak, held_json)},
          {"steps", array_of(memory.steps, step_json)}};
}

}  // namespace stepscope::detail
