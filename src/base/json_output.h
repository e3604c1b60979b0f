#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <optional>
#include <string>

#include "base/text.h"

namespace stepscope::detail {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// A count that may be too large for an integer, and is written as one while it is not.
inline Json count_json(std::optional<double> count) {
  constexpr double kLargestInteger = 9e18;
  return count && *count < kLargestInteger ? Json(static_cast<std::int64_t>(*count))
                                           : or_null(count);
}

Json array_of(const auto& rows, const auto& json_of) {
  Json array = Json::array();
  for (const auto& row : rows) {
    array.push_back(json_of(row));
  }
  return array;
}

/// On one line, with invalid UTF-8 replaced, and nothing that would steer a terminal.
inline std::string json_text(const Json& document) {
  return with_json_escapes(
      document.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace));
}

}  // namespace stepscope::detail
