#include "capture/operators/call_values.h"

#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <string_view>

#include "capture/operators/op_inputs.h"
#include "formats/json_string.h"

namespace stepscope::detail {
namespace {

std::string shortest_digits(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

/// Empty for anything but a plain number or flag. Reading a symbolic one would change the program.
std::string scalar_text(const c10::IValue& value) {
  if (value.isInt()) {
    return std::to_string(value.toInt());
  }
  if (value.isBool()) {
    return value.toBool() ? "True" : "False";
  }
  if (value.isDouble()) {
    const std::string text = shortest_digits(value.toDouble());
    const bool looks_whole = text.find_first_not_of("-0123456789") == std::string::npos;
    return looks_whole ? text + ".0" : text;
  }
  if (value.isComplexDouble()) {
    const c10::complex<double> number = value.toComplexDouble();
    return shortest_digits(number.real()) + (std::signbit(number.imag()) ? "" : "+") +
           shortest_digits(number.imag()) + "j";
  }
  return {};
}

std::string string_text(const c10::IValue& value) {
  return value.isString() ? json_string(value.toStringRef()) : "";
}

/// Of a value, or a list of them. Empty if `text_of` gives no text for one of them.
std::string item_or_list_text(const c10::IValue& value,
                              std::string (*text_of)(const c10::IValue&)) {
  if (!value.isList()) {
    return text_of(value);
  }
  std::string text = "[";
  for (const c10::IValue& item : value.toListRef()) {
    const std::string item_text = text_of(item);
    if (item_text.empty()) {
      return {};
    }
    text += text.size() > 1 ? ", " : "";
    text += item_text;
  }
  return text + "]";
}

std::string input_text(const c10::IValue& input) {
  const bool is_left_out =
      input.isList() && (input.isTensorList() || input.toListRef().size() > kLongestScalarList);
  return is_left_out ? "" : item_or_list_text(input, scalar_text);
}

}  // namespace

std::vector<std::int64_t> call_value_words(std::span<const c10::IValue> inputs,
                                           const KeywordInputs& keywords) {
  constexpr std::size_t kUsualWords = 64;
  std::vector<std::int64_t> words;
  words.reserve(kUsualWords);
  const auto add = [&](std::string_view text) {
    for (const char character : text.substr(0, text.find('\0'))) {
      words.push_back(static_cast<unsigned char>(character));
    }
    words.push_back(0);
  };
  for (const c10::IValue& input : inputs) {
    add(input_text(input));
  }
  for (const auto& [name, value] : std::map(keywords.begin(), keywords.end())) {
    std::string text = scalar_text(value);
    text = text.empty() ? item_or_list_text(value, string_text) : text;
    if (!text.empty()) {
      add(name);
      add(text);
    }
  }
  return words;
}

std::vector<std::int64_t> call_value_words(const at::RecordFunction& function) {
  const auto inputs = function.inputs();
  return call_value_words({inputs.data(), inputs.size()}, function.kwinputs());
}

}  // namespace stepscope::detail
