#include "formats/json/tokens.h"

#include <charconv>

namespace stepscope::detail {
namespace {

std::string_view take_digits(std::string_view& text) {
  std::size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') {
    ++count;
  }
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

bool take(std::string_view& text, char wanted) {
  const bool is_there = text.starts_with(wanted);
  text.remove_prefix(is_there ? 1 : 0);
  return is_there;
}

/// Nearly every number: no sign or exponent, and nothing to round. -1 for the rest.
std::int64_t parse_plain(std::string_view token, int shift) {
  constexpr std::size_t kSafeDigits = 19;
  std::uint64_t value = 0;
  const char* next = token.begin();
  const auto add_digits = [&] {
    const char* first = next;
    for (; next != token.end() && *next >= '0' && *next <= '9'; ++next) {
      value = (value * 10) + static_cast<unsigned>(*next - '0');
    }
    return static_cast<std::size_t>(next - first);
  };
  const std::size_t whole = add_digits();
  auto zeros = static_cast<std::ptrdiff_t>(shift);
  if (next != token.end() && *next == '.') {
    ++next;
    zeros -= static_cast<std::ptrdiff_t>(add_digits());
  }
  if (next != token.end() || whole == 0 || zeros < 0 || whole + shift > kSafeDigits) {
    return -1;
  }
  for (; zeros > 0; --zeros) {
    value *= 10;
  }
  return value <= kLargestNumber ? static_cast<std::int64_t>(value) : -1;
}

}  // namespace

std::optional<std::int64_t> parse_scaled(std::string_view token, int shift) {
  if (const std::int64_t plain = parse_plain(token, shift); plain >= 0) {
    return plain;
  }
  std::string_view rest = unquoted(token);
  const bool is_negative = take(rest, '-');
  const std::string_view whole = take_digits(rest);
  const std::string_view decimals = take(rest, '.') ? take_digits(rest) : std::string_view();
  std::int8_t exponent = 0;
  if (take(rest, 'e') || take(rest, 'E')) {
    take(rest, '+');
    const auto [end, error] = std::from_chars(rest.begin(), rest.end(), exponent);
    rest = error == std::errc() ? std::string_view(end, rest.end()) : token;
  }
  if (whole.empty() || !rest.empty()) {
    return std::nullopt;
  }

  const auto digit_at = [&](std::size_t place) -> unsigned {
    if (place < whole.size()) {
      return whole[place] - '0';
    }
    return place - whole.size() < decimals.size() ? decimals[place - whole.size()] - '0' : 0;
  };
  const std::int64_t length = std::ssize(whole) + shift + exponent;
  std::uint64_t value = 0;
  for (std::int64_t place = 0; place < length; ++place) {
    if (value >= kLargestNumber / 10) {
      return std::nullopt;
    }
    value = (value * 10) + digit_at(static_cast<std::size_t>(place));
  }
  value += length >= 0 && digit_at(static_cast<std::size_t>(length)) >= 5 ? 1 : 0;
  return is_negative ? -static_cast<std::int64_t>(value) : static_cast<std::int64_t>(value);
}

}  // namespace stepscope::detail
