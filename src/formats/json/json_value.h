#pragma once

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/key.h"

// Whole JSON values, for what is read once a file or once a key.

namespace stepscope::detail {

/// Sorted keys: an ordered object would take quadratic time to read.
using JsonValue = nlohmann::json;

/// Mends the text first. Null if that fails.
JsonValue parse_leniently(std::string_view text);

/// A member, or null if `object` is no object or lacks it.
const JsonValue& member_of(const JsonValue& object, const char* key);
/// The item, or null if there is none.
const JsonValue& item_at(const JsonValue& array, std::size_t index);

/// The items, or none if `value` is no array.
const JsonValue::array_t& items_of(const JsonValue& value);
/// A string's text or a number's digits, and otherwise nothing.
std::string text_in(const JsonValue& value);
/// From a number or a string of digits.
std::int64_t integer_in(const JsonValue& value, std::int64_t fallback = 0);
bool is_set(const JsonValue& flag);

/// The enumerator that has this place among `names`.
template <class Enum>
Enum named(const auto& names, const JsonValue& name, Enum otherwise) {
  const auto* found = std::ranges::find(names, text_in(name));
  return found != names.end() ? static_cast<Enum>(found - names.begin()) : otherwise;
}

/// A number from 0 to 10^30, and otherwise 0.
double amount_in(const JsonValue& value);
std::vector<std::string> texts_in(const JsonValue& array);
/// None if `flops` is absent.
std::optional<Work> work_from(const JsonValue& flops, const JsonValue& bytes);
Shape shape_from(const JsonValue& sizes);

/// From the parallel arrays of dimensions and types that traces and summaries share.
std::vector<Input> inputs_from(const JsonValue& dims, const JsonValue& types);

}  // namespace stepscope::detail
