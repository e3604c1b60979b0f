#include "files/json_fields.h"

#include <algorithm>

#include "profile/text.h"

namespace stepscope::detail {

namespace {

constexpr auto kKindNames = std::to_array<std::string_view>(
    {"op", "user", "step", "phase", "validation", "hook", "compilation", "frame"});

}  // namespace

std::string json_string(std::string_view text) {
  return Json(valid_utf8(text)).dump();
}

std::string_view category_of(RangeKind kind) {
  constexpr auto kFromFrame =
      std::to_array<std::string_view>({"python_function", "cuda_runtime", "kernel", "gpu_memcpy",
                                       "gpu_memset", "gpu_user_annotation"});
  if (kind >= RangeKind::frame) {
    return kFromFrame.at(static_cast<std::size_t>(kind) -
                         static_cast<std::size_t>(RangeKind::frame));
  }
  return kind == RangeKind::op ? "cpu_op" : "user_annotation";
}

std::string collective_members(const Key& key) {
  if (!key.collective) {
    return {};
  }
  const CollectiveArguments& collective = *key.collective;
  const std::string object = Json{{"Collective name", collective.name},
                                  {"Process Group Name", collective.group},
                                  {"Process Group Ranks", collective.group_ranks},
                                  {"dtype", collective.dtype},
                                  {"In msg nelems", collective.input_elements},
                                  {"Out msg nelems", collective.output_elements}}
                                 .dump();
  return ',' + object.substr(1, object.size() - 2);
}

std::string_view kind_name(RangeKind kind) {
  return kKindNames.at(static_cast<std::size_t>(kind));
}

std::optional<RangeKind> kind_named(std::string_view name) {
  const auto* found = std::ranges::find(kKindNames, name);
  return found == kKindNames.end()
             ? std::nullopt
             : std::optional(static_cast<RangeKind>(found - kKindNames.begin()));
}

Json losses_json(const Losses& losses) {
  Json counts;
  for (const auto& [name, count] : kLossNames) {
    counts[name] = losses.*count;
  }
  return counts;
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
