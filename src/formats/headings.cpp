#include "formats/headings.h"

#include <algorithm>

#include "formats/json/refusal.h"
#include "formats/json_fields.h"
#include "formats/samples_json.h"
#include "formats/trace/metadata.h"
#include "tables/table.h"

namespace stepscope::detail {
namespace {

/// What an export of the profile says again. The rank is the profile's own.
std::shared_ptr<const Metadata> users_metadata(const Metadata& members) {
  constexpr std::size_t kLongestKept = std::size_t{64} * 1024;
  auto metadata = std::make_shared<Metadata>();
  for (const auto& [key, json] : members) {
    if (is_reserved_key(key) || json.size() > kLongestKept) {
      continue;
    }
    if (key != "distributedInfo") {
      metadata->emplace(key, json);
    } else if (JsonValue info = parse_leniently(json); info.is_object()) {
      info.erase("rank");
      metadata->emplace(key, info.dump());
    }
  }
  return metadata;
}

}  // namespace

JsonValue member_value(const Metadata& members, const char* key) {
  const auto found = members.find(key);
  return found != members.end() ? parse_leniently(found->second) : JsonValue();
}

void check_version(const JsonValue& heading, int newest) {
  if (const std::int64_t version = integer_in(member_of(heading, "format_version"));
      version > newest) {
    throw Refusal("its format_version is " + std::to_string(version) +
                  ", and this release reads up to " + std::to_string(newest) +
                  "; upgrade stepscope");
  }
}

std::int64_t count_in(const JsonValue& value) {
  return std::clamp<std::int64_t>(integer_in(value), 0, std::int64_t{1} << 44U);
}

void read_losses(const JsonValue& heading, ProfileData& data) {
  for (const auto& [name, count] : kLossNames) {
    data.losses.*count = count_in(member_of(member_of(heading, "losses"), name));
  }
  data.is_thinned = is_set(member_of(heading, "thinned"));
  const JsonValue& notices = member_of(heading, "notices");
  const std::vector<std::string> texts =
      notices.is_array() ? texts_in(notices)
                         : notices_among(texts_in(member_of(heading, "warnings")), data.losses);
  data.notices.insert(data.notices.end(), texts.begin(), texts.end());
}

void read_attribution(const JsonValue& heading, ProfileData& data) {
  data.run.has_flops = is_set(member_of(heading, "with_flops"));
  data.run.counts_flops = is_set(member_of(heading, "counts_flops"));
  data.run.gpu = text_in(member_of(heading, "gpu"));
  data.run.records_device = is_set(member_of(heading, "records_device"));
  data.run.has_layers = is_set(member_of(heading, "with_modules"));
  data.run.language = text_in(member_of(heading, "language"));
  data.run.has_requests = is_set(member_of(heading, "steps_are_requests"));
  data.run.peak = {.flops_per_second = amount_in(member_of(heading, "peak_flops_per_second")),
                   .bytes_per_second = amount_in(member_of(heading, "peak_bytes_per_second"))};
  std::vector<LayerInfo> layers;
  for (const JsonValue& layer : items_of(member_of(heading, "layers"))) {
    if (items_of(layer).size() >= 2) {
      layers.push_back({.name = text_in(layer[0]), .type = text_in(layer[1])});
    }
  }
  if (!layers.empty()) {
    data.layers = std::make_shared<const std::vector<LayerInfo>>(std::move(layers));
  }
}

void read_identity(const JsonValue& heading, RecordedFile& file) {
  file.data.run.command_id = text_in(member_of(heading, "command_id"));
  file.data.run.job_id = text_in(member_of(heading, "job_id"));
  if (const JsonValue& start = member_of(heading, "profiler_start_ns"); !start.is_null()) {
    file.profiler_start_ns = integer_in(start);
  }
}

RecordedFile read_trace_heading(Metadata members) {
  const JsonValue ours = member_value(members, "stepscope");
  const bool is_ours = ours.contains("format_version");
  check_version(ours, kTraceFormatVersion);
  const std::int64_t rank =
      integer_in(member_of(member_value(members, "distributedInfo"), "rank"), -1);

  RecordedFile file{.names_rank = rank >= 0,
                    .base_ns = integer_in(member_value(members, "baseTimeNanoseconds"))};
  file.data.run = {.engine = is_ours ? text_in(member_of(ours, "engine")) : "torch.profiler",
                   .host = text_in(member_value(members, "host_name")),
                   .rank = std::max<std::int64_t>(rank, 0),
                   .has_shapes = is_set(member_value(members, "record_shapes")),
                   .has_tensor_lists = true,
                   .has_events = true,
                   .has_stacks = is_set(member_value(members, "with_stack")),
                   .has_memory = is_set(member_value(members, "profile_memory")),
                   .has_step_rows = member_of(ours, "step_rows") != false,
                   .source = Source::our_trace};
  // Our export of a torch trace too, since it keeps torch's counting rules.
  if (file.data.run.engine == "torch.profiler") {
    file.data.run.source = Source::torch_trace;
  }
  const JsonValue devices = member_value(members, "deviceProperties");
  for (const JsonValue& device : items_of(devices)) {
    file.data.run.devices.push_back({.id = count_in(member_of(device, "id")),
                                     .name = text_in(member_of(device, "name")),
                                     .total_bytes = count_in(member_of(device, "totalGlobalMem")),
                                     .compute_major = count_in(member_of(device, "computeMajor"))});
  }
  read_attribution(ours, file.data);
  read_identity(ours, file);
  file.data.run.has_flops = file.data.run.has_flops || is_set(member_value(members, "with_flops"));
  file.data.why_empty = "the trace has no operators, ranges or device work";
  file.data.metadata = users_metadata(members);
  const JsonValue losses = members.contains(kLossesKey) ? member_value(members, kLossesKey) : ours;
  read_losses(losses, file.data);
  file.data.unfit = texts_in(member_of(losses, "unfit"));
  if (const auto samples = members.extract(kSamplesKey)) {
    file.data.samples = samples_from(samples.mapped());
  }
  file.written_by_us = is_ours;
  file.members = std::move(members);
  return file;
}

}  // namespace stepscope::detail
