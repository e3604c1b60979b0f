#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <string_view>

#include "profile/profile_data.h"

// The pieces that traces and summaries share.

namespace stepscope::detail {

using Json = nlohmann::ordered_json;

/// A JSON string, quotes included, from any bytes.
std::string json_string(std::string_view text);

std::string_view kind_name(RangeKind kind);

Json losses_json(const Losses& losses);

/// For each input its shape or, for a tensor list, the list of its shapes.
Json input_dims_json(const Key& key);
Json input_types_json(const Key& key);

}  // namespace stepscope::detail
