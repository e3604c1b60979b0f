#include "base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utf8proc.h>

#include <algorithm>
#include <cmath>

namespace stepscope {
namespace {

constexpr std::int32_t kReplacement = 0xFFFD;
constexpr std::string_view kEllipsis = "...";

struct Character {
  std::int32_t code;
  std::string_view bytes;
};

/// Removes and returns the first character; an invalid byte comes back as U+FFFD.
Character take_character(std::string_view& text) {
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  if (length < 0) {
    text.remove_prefix(1);
    return {.code = kReplacement, .bytes = "\xEF\xBF\xBD"};
  }
  const Character character{.code = code,
                            .bytes = text.substr(0, static_cast<std::size_t>(length))};
  text.remove_prefix(character.bytes.size());
  return character;
}

/// Control characters, line separators, and the marks that reverse the direction of text.
bool steers_terminal(std::int32_t code) {
  return utf8proc_category(code) == UTF8PROC_CATEGORY_CC || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::size_t width_of(std::int32_t code) {
  return code < 0x80 ? 1 : static_cast<std::size_t>(utf8proc_charwidth(code));
}

std::string spelled_out(std::int32_t code, bool for_json = false) {
  return code < 0x100 && !for_json ? fmt::format("\\x{:02x}", code)
                                   : fmt::format("\\u{:04x}", code);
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
    } else if (steers_terminal(code)) {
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
    if (code != '\n' && code != '\t' && steers_terminal(code)) {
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
  return digits <= 0 ? fmt::format("{}", value)
                     : fmt::format("{:.{}g}", value, std::min(digits, 17));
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
    escaped += steers_terminal(code) ? spelled_out(code, true) : std::string(bytes);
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

std::string format_fixed(double value, int decimals) {
  return fmt::format("{:.{}f}", value, decimals);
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
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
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

std::string utf8_of(std::u32string_view characters) {
  std::string text;
  for (const char32_t character : characters) {
    const auto point = static_cast<utf8proc_int32_t>(character);
    std::array<utf8proc_uint8_t, 4> bytes{};
    text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(
                                                   utf8proc_codepoint_valid(point) ? point : 0xFFFD,
                                                   bytes.data()));
  }
  return text;
}

std::string lower_case(std::string text) {
  for (char& letter : text) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return text;
}

std::string capitalised(std::string text) {
  if (!text.empty() && text.front() >= 'a' && text.front() <= 'z') {
    text.front() = static_cast<char>(text.front() - 'a' + 'A');
  }
  return text;
}

std::string listed(const std::vector<std::string>& items) {
  return fmt::format("{}", fmt::join(items, ", "));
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
