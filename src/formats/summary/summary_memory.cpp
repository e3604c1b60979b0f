#include "formats/summary/summary_memory.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "formats/frames_json.h"
#include "formats/headings.h"
#include "formats/summary/summary_figures.h"
#include "tables/memory_json.h"

namespace stepscope::detail {
namespace {

std::int64_t bytes_in(const JsonValue& object, const char* key) {
  return std::clamp(integer_in(member_of(object, key)), -kMostSummaryBytes, kMostSummaryBytes);
}

MemoryByKind kinds_in(const JsonValue& object) {
  // So that adding up all of a table's rows cannot overflow.
  constexpr std::int64_t kMostOfAKind = kMostSummaryBytes / 4;
  MemoryByKind bytes;
  for (const MemoryKind kind : kMemoryKinds) {
    bytes[kind] = std::clamp<std::int64_t>(bytes_in(object, std::string(name_of(kind)).c_str()), 0,
                                           kMostOfAKind);
  }
  return bytes;
}

auto first_items(const JsonValue& object, const char* key, std::size_t most) {
  return items_of(member_of(object, key)) | std::views::take(most);
}

HeldMemory held_from(const JsonValue& row) {
  HeldMemory held{.op = text_in(member_of(row, "op")),
                  .layer = text_in(member_of(row, "layer")),
                  .bytes = bytes_in(row, "bytes"),
                  .blocks = count_in(member_of(row, "blocks")),
                  .kind = named(kMemoryKindNames, member_of(row, "kind"), MemoryKind::other)};
  std::ranges::transform(items_of(member_of(row, "input_shapes")),
                         std::back_inserter(held.input_shapes), shape_from);
  return held;
}

StepMemory step_memory_from(const JsonValue& json) {
  StepMemory step{.step = count_in(member_of(json, "step")),
                  .allocated_bytes = bytes_in(json, "allocated_bytes"),
                  .freed_bytes = bytes_in(json, "freed_bytes"),
                  .peak_bytes = bytes_in(json, "peak_bytes"),
                  .live_bytes = bytes_in(json, "live_bytes")};
  step.net_bytes = step.allocated_bytes - step.freed_bytes;
  return step;
}

void read_kinds(const JsonValue& json, MemoryUse& use) {
  use.at_peak = kinds_in(member_of(json, "at_peak"));
  // A summary that has no kinds, or wrong ones, says nothing of what the memory is for.
  if (use.at_peak.total() != use.peak_bytes) {
    use.at_peak = {.other = use.peak_bytes};
  }
  for (const JsonValue& row : first_items(json, "by_layer", kMostMemoryRows)) {
    use.by_layer.push_back({kinds_in(row), text_in(member_of(row, "layer"))});
  }
  for (const JsonValue& row : first_items(json, "by_line", kMostMemoryRows)) {
    if (const std::optional<Location> line = location_from(member_of(row, "location"))) {
      use.by_line.push_back({kinds_in(row), *line});
    }
  }
  if (const JsonValue& curve = member_of(json, "over_step"); curve.is_object()) {
    MemoryOverStep& over_step = use.over_step.emplace();
    over_step.step = count_in(member_of(curve, "step"));
    for (const JsonValue& point : first_items(curve, "points", kMostMemoryPoints)) {
      over_step.points.push_back({kinds_in(point), amount_in(member_of(point, "time_us")),
                                  text_in(member_of(point, "phase"))});
    }
  }
}

}  // namespace

Json memory_use_json(const MemoryUse& use) {
  Json json = memory_json(use.with_lines());
  json["layers"] = array_of(use.layers, [](const auto& layer) {
    return Json{{"name", layer.first},
                {"live_bytes", layer.second.live_bytes},
                {"peak_bytes", layer.second.peak_bytes}};
  });
  return json;
}

MemoryUse memory_from(const JsonValue& json) {
  const auto if_given = [&](const char* key) {
    const JsonValue& value = member_of(json, key);
    return value.is_null() ? std::nullopt : std::optional(count_in(value));
  };
  MemoryUse use;
  use.device = if_given("device");
  use.peak_bytes = bytes_in(json, "peak_bytes");
  use.peak_step = if_given("peak_step");
  use.covered_steps = if_given("covered_steps");
  read_kinds(json, use);
  std::ranges::transform(items_of(member_of(json, "alive_at_peak")),
                         std::back_inserter(use.alive_at_peak), held_from);
  std::ranges::transform(items_of(member_of(json, "steps")), std::back_inserter(use.steps),
                         step_memory_from);
  for (const JsonValue& layer : items_of(member_of(json, "layers"))) {
    use.layers[text_in(member_of(layer, "name"))] = {.live_bytes = bytes_in(layer, "live_bytes"),
                                                     .peak_bytes = bytes_in(layer, "peak_bytes")};
  }
  return use;
}

}  // namespace stepscope::detail
