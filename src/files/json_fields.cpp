#include "files/json_fields.h"

#include <array>

#include "profile/text.h"

namespace stepscope::detail {

std::string json_string(std::string_view text) {
  return Json(valid_utf8(text)).dump();
}

std::string_view kind_name(RangeKind kind) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"op", "user", "step", "phase", "validation", "hook", "compilation", "frame"});
  return kNames.at(static_cast<std::size_t>(kind));
}

Json losses_json(const Losses& losses) {
  return {{"unkeyed_calls", losses.unkeyed_calls},       {"cut_ranges", losses.cut_ranges},
          {"dropped_events", losses.dropped_events},     {"evicted_events", losses.evicted_events},
          {"unwritten_traces", losses.unwritten_traces}, {"deleted_traces", losses.deleted_traces}};
}

Json input_dims_json(const Key& key) {
  Json dims = Json::array();
  for (const Input& input : key.inputs) {
    dims.push_back(input.list.empty() ? Json(input.shape) : Json(input.list));
  }
  return dims;
}

Json input_types_json(const Key& key) {
  Json types = Json::array();
  for (const Input& input : key.inputs) {
    types.push_back(input.type);
  }
  return types;
}

}  // namespace stepscope::detail
