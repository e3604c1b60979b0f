#include "formats/json_fields.h"

#include <algorithm>

#include "base/text.h"
#include "tables/device_warnings.h"
#include "tables/table.h"

namespace stepscope::detail {

namespace {

constexpr auto kKindNames = std::to_array<std::string_view>(
    {"op", "user", "step", "phase", "validation", "hook", "compilation", "frame", "runtime",
     "kernel", "copy", "fill", "device_range", "outside"});

std::string members_of(const Json& object) {
  const std::string text = json_text(object);
  return object.empty() ? "" : ',' + text.substr(1, text.size() - 2);
}

}  // namespace

std::string json_string(std::string_view text) {
  return Json(valid_utf8(text)).dump();
}

std::string_view category_of(RangeKind kind) {
  constexpr auto kCategories = std::to_array<std::pair<RangeKind, std::string_view>>(
      {{RangeKind::op, "cpu_op"},
       {RangeKind::frame, "python_function"},
       {RangeKind::runtime, "cuda_runtime"},
       {RangeKind::kernel, "kernel"},
       {RangeKind::copy, "gpu_memcpy"},
       {RangeKind::fill, "gpu_memset"},
       {RangeKind::device_range, "gpu_user_annotation"}});
  const auto* found =
      std::ranges::find(kCategories, kind, [](const auto& each) { return each.first; });
  return found != kCategories.end() ? found->second : "user_annotation";
}

std::string collective_members(const Key& key) {
  if (!key.collective) {
    return {};
  }
  const CollectiveArguments& collective = *key.collective;
  return members_of(Json{{"Collective name", collective.name},
                         {"Process Group Name", collective.group},
                         {"Process Group Ranks", collective.group_ranks},
                         {"dtype", collective.dtype},
                         {"In msg nelems", collective.input_elements},
                         {"Out msg nelems", collective.output_elements}});
}

std::string attribution_members(const Key& key) {
  Json members = Json::object();
  if (!key.layer.empty()) {
    members["Layer"] = key.layer;
  }
  if (!key.ranges.empty()) {
    members["Ranges"] = key.ranges;
  }
  if (key.work) {
    members["FLOPs"] = count_json(key.work->flops);
    members["Bytes moved"] = count_json(key.work->bytes);
    if (key.off_host) {
      members["Off host"] = true;
    }
  }
  return members_of(members);
}

Json identity_json(const RunInfo& run) {
  return {{"command_id", valid_utf8(run.command_id)},
          {"job_id", valid_utf8(run.job_id)},
          {"profiler_start_ns", local_start_ns(run)}};
}

Json attribution_json(const RunInfo& run, const LayerList& layers) {
  Json members{{"with_flops", run.has_flops},
               {"with_modules", run.has_layers || layers != nullptr},
               {"peak_flops_per_second", run.peak.flops_per_second},
               {"peak_bytes_per_second", run.peak.bytes_per_second}};
  if (!run.language.empty()) {
    members["language"] = run.language;
  }
  if (run.counts_flops) {
    members["counts_flops"] = true;
  }
  if (!run.gpu.empty()) {
    members["gpu"] = valid_utf8(run.gpu);
  }
  if (run.records_device) {
    members["records_device"] = true;
  }
  if (run.has_requests) {
    members["steps_are_requests"] = true;
  }
  if (layers) {
    members["layers"] = array_of(*layers, [](const LayerInfo& layer) {
      return Json::array({valid_utf8(layer.name), valid_utf8(layer.type)});
    });
  }
  return members;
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

std::vector<std::string> notices_among(std::vector<std::string> warnings, const Losses& losses) {
  for (const std::string& derived : describe_losses(losses)) {
    std::erase(warnings, derived);
  }
  std::erase(warnings, kFusionWarning);
  std::erase_if(warnings, is_derived_device_warning);
  return warnings;
}

Json losses_json(const Losses& losses, const std::vector<std::string>& warnings) {
  Json counts;
  for (const auto& [name, count] : kLossNames) {
    counts[name] = losses.*count;
  }
  return {{"losses", counts},
          {"warnings", array_of(warnings, valid_utf8)},
          {"notices", array_of(notices_among(warnings, losses), valid_utf8)}};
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
