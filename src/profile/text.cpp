#include "profile/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <span>

namespace stepscope {
namespace {

constexpr char32_t kReplacement = 0xFFFD;
constexpr std::string_view kEllipsis = "...";

struct Character {
  char32_t code;
  std::string_view bytes;
};

/// Removes and returns the first character; an invalid byte comes back as U+FFFD.
Character take_character(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(lead < 0x80 ? 1 : std::countl_one(lead));
  char32_t code = lead < 0x80 ? lead : lead & (0x7FU >> length);
  bool valid = lead < 0x80 || (length >= 2 && length <= 4 && length <= text.size());
  for (std::size_t index = 1; valid && index < length; ++index) {
    const auto next = static_cast<unsigned char>(text[index]);
    valid = (next & 0xC0U) == 0x80;
    code = (code << 6U) | (next & 0x3FU);
  }
  constexpr std::array<char32_t, 5> kShortestForm{0, 0, 0x80, 0x800, 0x10000};
  if (!valid || code < kShortestForm[length] || code > 0x10FFFF ||
      (code >= 0xD800 && code <= 0xDFFF)) {
    text.remove_prefix(1);
    return {.code = kReplacement, .bytes = "\xEF\xBF\xBD"};
  }
  const Character character{.code = code, .bytes = text.substr(0, length)};
  text.remove_prefix(length);
  return character;
}

using CodeRange = std::array<char32_t, 2>;

bool within(char32_t code, std::span<const CodeRange> ranges) {
  return std::ranges::any_of(
      ranges, [code](const CodeRange& range) { return code >= range[0] && code <= range[1]; });
}

// C0 and C1 controls, line separators, and the marks that reverse the direction of text.
constexpr auto kControls =
    std::to_array<CodeRange>({{0, 0x1F}, {0x7F, 0x9F}, {0x2028, 0x202E}, {0x2066, 0x2069}});

// The main blocks only: wcwidth() would depend on the host program's locale.
constexpr auto kCombining =
    std::to_array<CodeRange>({{0x300, 0x36F}, {0x200B, 0x200F}, {0xFE00, 0xFE0F}});
constexpr auto kWide = std::to_array<CodeRange>({{0x1100, 0x115F},
                                                 {0x2E80, 0xA4CF},
                                                 {0xAC00, 0xD7A3},
                                                 {0xF900, 0xFAFF},
                                                 {0xFF00, 0xFF60},
                                                 {0x1F300, 0x1FAFF},
                                                 {0x20000, 0x3FFFD}});

std::size_t width_of(char32_t code) {
  if (code < 0x300) {
    return 1;
  }
  if (within(code, kCombining)) {
    return 0;
  }
  return within(code, kWide) ? 2 : 1;
}

std::string spelled_out(char32_t code, bool for_json = false) {
  std::array<char, 16> text{};
  std::snprintf(text.data(), text.size(), code < 0x100 && !for_json ? "\\x%02x" : "\\u%04x",
                static_cast<unsigned>(code));
  return text.data();
}

}  // namespace

std::string valid_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    valid += take_character(text).bytes;
  }
  return valid;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto [code, bytes] = take_character(text);
    if (code == '\n') {
      shown += "\\n";
    } else if (within(code, kControls)) {
      shown += spelled_out(code);
    } else {
      shown += bytes;
    }
  }
  return shown;
}

std::string shortened(std::string_view text, std::size_t width) {
  if (detail::display_width(text) <= width) {
    return std::string(text);
  }
  std::string kept;
  std::size_t used = kEllipsis.size();
  while (!text.empty()) {
    const auto [code, bytes] = take_character(text);
    used += width_of(code);
    if (used > width) {
      break;
    }
    kept += bytes;
  }
  return kept.append(kEllipsis);
}

std::string csv_field(std::string_view text) {
  constexpr std::string_view kFormulaStarts = "=+-@\t";
  std::string field = text.find_first_of(kFormulaStarts) == 0 ? "'" : "";
  while (!text.empty()) {
    const auto [code, bytes] = take_character(text);
    if (code != '\n' && code != '\t' && within(code, kControls)) {
      field += spelled_out(code);
    } else {
      field.append(bytes).append(code == '"' ? "\"" : "");
    }
  }
  return field.find_first_of(",;\"\t\n") == std::string::npos ? field : '"' + field + '"';
}

std::string format_duration(std::chrono::duration<double> time) {
  const auto in = [&](double unit_seconds, const char* unit) {
    const double amount = time.count() / unit_seconds;
    return detail::format_fixed(amount, amount < 100 ? 1 : 0) + unit;
  };
  if (time.count() >= 1) {
    return in(1, " s");
  }
  return time.count() >= 1e-3 ? in(1e-3, " ms") : in(1e-6, " us");
}

std::string format_number(double value, int digits) {
  if (std::isnan(value)) {
    return "nan";  // Arithmetic on x86 sets the sign, which means nothing.
  }
  std::array<char, 32> text{};
  const auto written = digits <= 0
                           ? std::to_chars(text.begin(), text.end(), value)
                           : std::to_chars(text.begin(), text.end(), value,
                                           std::chars_format::general, std::min(digits, 17));
  return {text.begin(), written.ptr};
}

namespace detail {

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    width += width_of(take_character(text).code);
  }
  return width;
}

std::string with_json_escapes(std::string json) {
  if (std::ranges::all_of(json, [](unsigned char byte) { return byte < 0x7F; })) {
    return json;
  }
  std::string escaped;
  for (std::string_view rest = json; !rest.empty();) {
    const auto [code, bytes] = take_character(rest);
    escaped += within(code, kControls) ? spelled_out(code, true) : std::string(bytes);
  }
  return escaped;
}

std::string shortened_at_start(std::string_view text, std::size_t width) {
  std::size_t used = display_width(text);
  if (used <= width) {
    return std::string(text);
  }
  while (!text.empty() && used + kEllipsis.size() > width) {
    used -= width_of(take_character(text).code);
  }
  return std::string(kEllipsis).append(text);
}

// Unlike printf, to_chars ignores the host program's locale.
std::string format_fixed(double value, int decimals) {
  std::array<char, 330> text{};
  return {text.begin(),
          std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed, decimals).ptr};
}

std::string format_time(double microseconds, std::string_view unit) {
  if (unit == "s" || (unit.empty() && microseconds >= 1e6)) {
    return format_fixed(microseconds / 1e6, 3) + "s";
  }
  if (unit == "ms" || (unit.empty() && microseconds >= 1e3)) {
    return format_fixed(microseconds / 1e3, 3) + "ms";
  }
  return format_fixed(microseconds, 3) + "us";
}

std::string format_bytes(std::int64_t bytes) {
  std::string text = std::to_string(bytes) + " B";
  auto size = static_cast<double>(bytes);
  for (const char* unit : {" KB", " MB", " GB"}) {
    size /= 1024;
    if (std::abs(size) >= 1) {
      text = format_fixed(size, 2) + unit;
    }
  }
  return text;
}

std::string format_large(double count) {
  std::string text = format_fixed(count, 0);
  for (const char* unit : {" k", " M", " G", " T", " P", " E"}) {
    count /= 1000;
    if (count >= 1) {
      text = format_fixed(count, 2) + unit;
    }
  }
  return text;
}

std::string format_percent(double part, double whole) {
  return format_fixed(whole > 0 ? 100 * part / whole : 0, 2) + "%";
}

std::string counted(std::int64_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

std::string describe_numbers(const std::string& noun, const std::vector<std::int64_t>& numbers) {
  std::string text = noun + (numbers.size() == 1 ? " " : "s ");
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) {
      ++last;
    }
    text += (first > 0 ? ", " : "") + std::to_string(numbers[first]) +
            (last > first ? "-" + std::to_string(numbers[last]) : "");
  }
  return text;
}

std::string lower_case(std::string text) {
  for (char& letter : text) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return text;
}

std::string listed(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) {
    text += (&item == items.data() ? "" : ", ") + item;
  }
  return text;
}

std::string_view without_our_prefix(std::string_view message) {
  constexpr std::string_view kPrefix = "stepscope: ";
  return message.substr(message.starts_with(kPrefix) ? kPrefix.size() : 0);
}

void add_new(std::vector<std::string>& lines, const std::vector<std::string>& more) {
  for (const std::string& line : more) {
    if (std::ranges::find(lines, line) == lines.end()) {
      lines.push_back(line);
    }
  }
}

std::string format_item(std::int64_t item) {
  return std::to_string(item);
}

std::string format_item(const std::string& item) {
  return item.empty() ? "-" : item;
}

}  // namespace detail
}  // namespace stepscope
