#include "formats/json/json_value.h"

#include <algorithm>

#include "formats/json/json_repair.h"
#include "formats/json/tokens.h"

namespace stepscope::detail {

Shape shape_from(const JsonValue& sizes) {
  Shape shape;
  for (const JsonValue& size : items_of(sizes)) {
    shape.push_back(integer_in(size, -1));
  }
  return shape;
}

JsonValue parse_leniently(std::string_view text) {
  std::string json;
  // The space shows that a number has ended.
  if (text.empty() ||
      repair_json(std::string(text) + ' ', json).outcome != Repair::Outcome::whole) {
    return {};
  }
  JsonValue value = JsonValue::parse(json, nullptr, /*allow_exceptions=*/false);
  return value.is_discarded() ? JsonValue() : std::move(value);
}

const JsonValue& member_of(const JsonValue& object, const char* key) {
  static const JsonValue kNull;
  const auto found = object.find(key);
  return found != object.end() ? *found : kNull;
}

const JsonValue::array_t& items_of(const JsonValue& value) {
  static const JsonValue::array_t kNone;
  return value.is_array() ? value.get_ref<const JsonValue::array_t&>() : kNone;
}

const JsonValue& item_at(const JsonValue& array, std::size_t index) {
  static const JsonValue none;
  return index < items_of(array).size() ? array[index] : none;
}

std::string text_in(const JsonValue& value) {
  if (value.is_string()) {
    return value.get<std::string>();
  }
  return value.is_number() ? value.dump() : std::string();
}

std::int64_t integer_in(const JsonValue& value, std::int64_t fallback) {
  if (value.is_number_integer() && value <= kLargestNumber && value >= -kLargestNumber) {
    return value.get<std::int64_t>();
  }
  return parse_integer(text_in(value)).value_or(fallback);
}

bool is_set(const JsonValue& flag) {
  return flag.is_boolean() ? flag.get<bool>() : integer_in(flag) != 0;
}

double amount_in(const JsonValue& value) {
  constexpr double kMost = 1e30;
  const JsonValue number = value.is_string() ? parse_leniently(text_in(value)) : value;
  const double amount = number.is_number() ? number.get<double>() : 0;
  return amount >= 0 && amount <= kMost ? amount : 0;
}

std::vector<std::string> texts_in(const JsonValue& array) {
  std::vector<std::string> texts;
  std::ranges::transform(items_of(array), std::back_inserter(texts), text_in);
  return texts;
}

std::optional<Work> work_from(const JsonValue& flops, const JsonValue& bytes) {
  if (!flops.is_number() && !parse_integer(text_in(flops))) {
    return std::nullopt;
  }
  return Work{.flops = amount_in(flops), .bytes = amount_in(bytes)};
}

std::vector<Input> inputs_from(const JsonValue& dims, const JsonValue& types) {
  std::vector<Input> inputs;
  for (const JsonValue& sizes : items_of(dims)) {
    Input& input = inputs.emplace_back();
    if (inputs.size() <= items_of(types).size()) {
      input.type = text_in(types[inputs.size() - 1]);
    }
    if (!items_of(sizes).empty() && sizes.front().is_array()) {
      std::ranges::transform(sizes, std::back_inserter(input.list), shape_from);
    } else {
      input.shape = shape_from(sizes);
    }
  }
  return inputs;
}

}  // namespace stepscope::detail
