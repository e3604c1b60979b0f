#include "formats/trace/metadata.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string_view>

#include "base/text.h"
#include "formats/json_fields.h"

namespace stepscope::detail {
namespace {

constexpr const char* kDistributedInfo = "distributedInfo";
constexpr int kDeepestNesting = 100;
constexpr auto kOurKeys = std::to_array<std::string_view>(
    {"schemaVersion", "deviceProperties", "displayTimeUnit", "baseTimeNanoseconds", "record_shapes",
     "with_stack", "profile_memory", "host_name", "stepscope", kMergeKey, kLossesKey, kSamplesKey,
     "traceEvents"});

[[noreturn]] void refuse(const std::string& key, const std::string& reason) {
  throw std::invalid_argument("stepscope: the metadata \"" + printable(key) + "\" " + reason);
}

Json parse(const std::string& key, const std::string& json) {
  try {
    return Json::parse(json, [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      if (depth > kDeepestNesting) {
        refuse(key, "is nested more than " + std::to_string(kDeepestNesting) + " deep");
      }
      return true;
    });
  } catch (const Json::exception& error) {
    refuse(key, "is not JSON: " + printable(error.what()));
  }
}

}  // namespace

bool is_reserved_key(std::string_view key) {
  return std::ranges::find(kOurKeys, key) != kOurKeys.end();
}

void add_metadata(Metadata& metadata, const std::string& key, const std::string& json) {
  if (is_reserved_key(key) || key.starts_with("stepscope")) {
    refuse(key, "has a key that the trace format uses or keeps for later; choose another");
  }
  const Json value = parse(key, json);
  if (key == kDistributedInfo &&
      !(value.is_object() && value.value("rank", Json(0U)).is_number_unsigned())) {
    refuse(key, "must be an object, and its rank 0 or more");
  }
  metadata[valid_utf8(key)] = value.dump();
}

std::string metadata_members(const Metadata* metadata, std::int64_t rank, std::int64_t world_size) {
  Json distributed{{"rank", rank}};
  if (world_size > 0) {
    distributed["world_size"] = world_size;
  }
  std::string others;
  for (const auto& [key, json] : metadata != nullptr ? *metadata : Metadata()) {
    if (key == kDistributedInfo) {
      distributed.update(Json::parse(json));
    } else {
      others += json_string(key) + ": " + json + ",\n";
    }
  }
  // HolisticTraceAnalysis finds the rank by a text search that needs the space after the colon.
  const std::string after_colon = distributed.dump().substr(std::string_view(R"({"rank":)").size());
  return json_string(kDistributedInfo) + R"(: {"rank": )" + after_colon + ",\n" + others;
}

}  // namespace stepscope::detail
