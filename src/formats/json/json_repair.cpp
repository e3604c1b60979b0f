#include "formats/json/json_repair.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "base/text.h"
#include "formats/json/refusal.h"
#include "formats/json/text_window.h"

namespace stepscope::detail {
namespace {

using Outcome = Repair::Outcome;

constexpr std::size_t kUnicodeEscapeLength = 6;

std::optional<unsigned> unicode_escape_at(std::string_view text) {
  unsigned code = 0;
  if (text.size() < kUnicodeEscapeLength || !text.starts_with("\\u")) {
    return std::nullopt;
  }
  const char* end = text.data() + kUnicodeEscapeLength;
  return std::from_chars(text.data() + 2, end, code, 16).ptr == end ? std::optional(code)
                                                                    : std::nullopt;
}

/// The length of the valid escape that `text` starts with, or 0.
std::size_t escape_length(std::string_view text) {
  if (unicode_escape_at(text)) {
    return kUnicodeEscapeLength;
  }
  return std::string_view(R"("\/bfnrt)").find(text[1]) != std::string_view::npos ? 2 : 0;
}

/// Copies the valid escape that `body` starts with, and returns its length.
std::size_t copy_escape(std::string_view body, std::string& json) {
  std::size_t length = escape_length(body);
  const unsigned half = unicode_escape_at(body).value_or(0) >> 10U;
  constexpr unsigned kHigh = 0xD800 >> 10U;
  constexpr unsigned kLow = 0xDC00 >> 10U;
  if (half == kHigh && unicode_escape_at(body.substr(length)).value_or(0) >> 10U == kLow) {
    length *= 2;
  } else if (half == kHigh || half == kLow) {
    json += "\\ufffd";
    return length;
  }
  json += body.substr(0, length);
  return length;
}

/// One unknown escape shows a Windows path, in which "\n" and "\t" start names too.
void copy_string_body(std::string_view body, bool is_path, std::string& json) {
  while (!body.empty()) {
    const auto byte = static_cast<unsigned char>(body.front());
    std::size_t length = 1;
    if (byte < 0x20) {
      json.append("\\u00").append(1, "01"[byte >> 4U]).append(1, "0123456789abcdef"[byte & 15U]);
    } else if (byte != '\\') {
      json += body.front();
    } else if (is_path && body[1] != '"' && body[1] != '\\') {
      json += "\\\\";
    } else {
      length = copy_escape(body, json);
    }
    body.remove_prefix(length);
  }
}

bool is_json_number(std::string_view word) {
  const auto take = [&](std::string_view allowed, std::size_t most) {
    const std::size_t count = std::min({word.find_first_not_of(allowed), word.size(), most});
    word.remove_prefix(count);
    return count > 0;
  };
  const auto take_digits = [&] { return take("0123456789", SIZE_MAX); };
  take("-", 1);
  return (take("0", 1) || take_digits()) && (!take(".", 1) || take_digits()) &&
         (!take("eE", 1) || (take("+-", 1), take_digits())) && word.empty();
}

class Repairer {
 public:
  Repairer(std::string_view text, std::string& json) : rest_(text), json_(&json) {}

  [[nodiscard]] std::size_t left() const { return rest_.size(); }

  Outcome value(int depth) {
    if (!skip_space()) {
      return Outcome::unfinished;
    }
    switch (rest_.front()) {
      case '"':
        return string();
      case '{':
      case '[':
        return container(depth + 1);
      default:
        return word();
    }
  }

 private:
  Outcome container(int depth) {
    if (depth > kDeepestJson) {
      throw Refusal("it is nested deeper than the limit of " + std::to_string(kDeepestJson));
    }
    const char closing = rest_.front() == '{' ? '}' : ']';
    copy(1);
    bool is_first = true;
    for (bool separated = true; skip_space();) {
      if (rest_.front() == closing) {
        copy(1);
        return Outcome::whole;
      }
      if (rest_.front() == ',') {
        rest_.remove_prefix(1);
        separated = true;
        continue;
      }
      if (!std::exchange(separated, false)) {
        return Outcome::broken;
      }
      *json_ += std::exchange(is_first, false) ? "" : ", ";
      if (const Outcome item = closing == '}' ? member(depth) : value(depth);
          item != Outcome::whole) {
        return item;
      }
    }
    return Outcome::unfinished;
  }

  Outcome member(int depth) {
    const bool is_description = rest_.starts_with(R"("Process Group Description")");
    const Outcome key = rest_.front() == '"' ? string() : Outcome::broken;
    if (key != Outcome::whole || !skip_space()) {
      return key == Outcome::broken ? key : Outcome::unfinished;
    }
    if (rest_.front() != ':') {
      return Outcome::broken;
    }
    rest_.remove_prefix(1);
    *json_ += ": ";
    return is_description ? description(depth) : value(depth);
  }

  /// Kineto has written all manner of things for this one key.
  Outcome description(int depth) {
    const std::string_view start = rest_;
    const std::size_t written = json_->size();
    const Outcome outcome = value(depth);
    if (outcome == Outcome::unfinished || !skip_space()) {
      return Outcome::unfinished;
    }
    if (outcome == Outcome::broken || (rest_.front() != ',' && rest_.front() != '}')) {
      rest_ = start.substr(std::min(start.find_first_of(",}"), start.size()));
      json_->resize(written);
      *json_ += "null";
    }
    return Outcome::whole;
  }

  Outcome string() {
    bool is_plain = true;
    bool is_path = false;
    std::size_t end = 1;
    for (; end < rest_.size() && rest_[end] != '"'; ++end) {
      const auto byte = static_cast<unsigned char>(rest_[end]);
      is_plain = is_plain && byte >= 0x20 && byte < 0x80 && byte != '\\';
      if (byte == '\\' && ++end < rest_.size()) {
        is_path = is_path || escape_length(rest_.substr(end - 1)) == 0;
      }
    }
    if (end >= rest_.size()) {
      return Outcome::unfinished;
    }
    if (is_plain) {
      copy(end + 1);
      return Outcome::whole;
    }
    *json_ += '"';
    copy_string_body(valid_utf8(rest_.substr(1, end - 1)), is_path, *json_);
    *json_ += '"';
    rest_.remove_prefix(end + 1);
    return Outcome::whole;
  }

  /// A number or a literal. Any other word, or none, is null.
  Outcome word() {
    const auto ends_word = [](char next) {
      return next == ',' || next == '}' || next == ']' || next == '"' || next == ':' ||
             next == '{' || next == '[' || is_json_space(next);
    };
    const std::string_view word(rest_.begin(), std::ranges::find_if(rest_, ends_word));
    if (word.size() == rest_.size()) {
      return Outcome::unfinished;
    }
    *json_ += word == "true" || word == "false" || is_json_number(word) ? word : "null";
    rest_.remove_prefix(word.size());
    return Outcome::whole;
  }

  bool skip_space() {
    while (!rest_.empty() && is_json_space(rest_.front())) {
      rest_.remove_prefix(1);
    }
    return !rest_.empty();
  }

  void copy(std::size_t count) {
    *json_ += rest_.substr(0, count);
    rest_.remove_prefix(count);
  }

  std::string_view rest_;
  std::string* json_;
};

}  // namespace

Repair repair_json(std::string_view text, std::string& json) {
  json.clear();
  Repairer repairer(text, json);
  const Outcome outcome = repairer.value(0);
  return {.outcome = outcome, .length = text.size() - repairer.left()};
}

}  // namespace stepscope::detail
