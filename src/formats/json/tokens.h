#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Numbers straight from their digits, since a double resolves only 0.25 us at the epoch's scale.

namespace stepscope::detail {

/// Any two such numbers can be added or subtracted. As Unix nanoseconds, it is in the year 2116.
inline constexpr std::int64_t kLargestNumber = (std::int64_t{1} << 62U) - 1;

constexpr std::string_view unquoted(std::string_view token) {
  return token.size() >= 2 && token.front() == '"' ? token.substr(1, token.size() - 2) : token;
}

/// A JSON number, in quotes or not, times ten to the power of `shift`, to the nearest integer.
/// Nothing if it is no number, or beyond `kLargestNumber`.
std::optional<std::int64_t> parse_scaled(std::string_view token, int shift);

inline std::optional<std::int64_t> parse_integer(std::string_view token) {
  return parse_scaled(token, 0);
}

/// From microseconds.
inline std::optional<std::int64_t> parse_nanoseconds(std::string_view token) {
  return parse_scaled(token, 3);
}

}  // namespace stepscope::detail
