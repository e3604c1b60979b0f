#pragma once

#include <stepscope/export.h>
#include <stepscope/shape.h>
#include <stepscope/text.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The rest of stepscope/text.h: what only our own tables need.

namespace stepscope::detail {

/// Terminal columns taken by printable text.
std::size_t display_width(std::string_view text);

/// For JSON on one line: escapes the control characters that JSON itself lets through.
std::string with_json_escapes(std::string json);

/// As `shortened`, but it is the start that is cut.
std::string shortened_at_start(std::string_view text, std::size_t width);

/// Three decimals and a unit, as torch prints times. `unit` is "s", "ms", "us", or empty for
/// whichever suits.
std::string format_time(double microseconds, std::string_view unit = {});
/// "512 B", "-1.50 MB", in powers of 1024 as torch prints them.
std::string format_bytes(std::int64_t bytes);
/// "512", "1.50 G", in powers of 1000.
std::string format_large(double count);
std::string format_fixed(double value, int decimals);
std::string format_percent(double part, double whole);
/// "1 step", "2 steps".
STEPSCOPE_API std::string counted(std::int64_t count, std::string_view noun);

/// "rank 2", or "ranks 0-3, 7". They must be in order.
STEPSCOPE_API std::string describe_numbers(const std::string& noun,
                                           const std::vector<std::int64_t>& numbers);
inline std::string describe_ranks(const std::vector<std::int64_t>& ranks) {
  return describe_numbers("rank", ranks);
}

/// Whatever is no character becomes U+FFFD.
STEPSCOPE_API std::string utf8_of(std::u32string_view characters);
/// Of ASCII letters only.
std::string lower_case(std::string text);
/// For the start of a sentence.
STEPSCOPE_API std::string capitalised(std::string text);

/// "a, b, c".
std::string listed(const std::vector<std::string>& items);
/// For a message that goes inside another.
STEPSCOPE_API std::string_view without_our_prefix(std::string_view message);

/// Appends the lines that are not there yet.
STEPSCOPE_API void add_new(std::vector<std::string>& lines, const std::vector<std::string>& more);

std::string format_item(std::int64_t item);
std::string format_item(const std::string& item);

/// "[[30], [128, 20], []]".
template <class T>
std::string format_item(const std::vector<T>& items) {
  std::string text = "[";
  for (const T& item : items) {
    if (&item != items.data()) {
      text += ", ";
    }
    text += format_item(item);
  }
  return text + "]";
}

}  // namespace stepscope::detail
