#include "formats/json/event_parser.h"

#include <simdjson.h>

#include <algorithm>

#include "formats/json/json_repair.h"
#include "formats/json/refusal.h"
#include "formats/json/text_window.h"

namespace stepscope::detail {
namespace {

namespace ondemand = simdjson::ondemand;

static_assert(EventParser::kPadding >= simdjson::SIMDJSON_PADDING);

std::string_view trimmed(std::string_view token) {
  while (!token.empty() && is_json_space(token.back())) {
    token.remove_suffix(1);
  }
  return token;
}

/// simdjson skips a container at any depth, but the limit is the same wherever a value stands.
void check_depth(std::string_view container) {
  const auto opens = [](char character) { return character == '[' || character == '{'; };
  if (container.size() / 2 > kDeepestJson &&
      std::ranges::count_if(container, opens) > kDeepestJson) {
    std::string ignored;
    repair_json(container, ignored);
  }
}

template <class Container>
bool take_text(simdjson::simdjson_result<Container> result, std::string_view& text) {
  Container container;
  return std::move(result).get(container) == simdjson::SUCCESS &&
         container.raw_json().get(text) == simdjson::SUCCESS;
}

/// Widens `token` to the whole value. False if the text is not JSON there.
[[gnu::always_inline]] inline bool take_value(ondemand::value value, std::string_view& token) {
  const char first = token.front();
  if (first == '[' || first == '{') {
    if (!(first == '[' ? take_text(value.get_array(), token)
                       : take_text(value.get_object(), token))) {
      return false;
    }
    check_depth(token);
  } else if (first == ',' || first == '}' || first == ']' || first == ':') {
    return false;
  }
  // Without this, simdjson would take a string before a colon for a key, and skip what follows.
  const char next = *token.end();
  return next == ',' || next == '}';
}

template <bool kIsEvent>
bool read_object(ondemand::value source, RawEvent& event) {
  ondemand::object object;
  if (source.get_object().get(object) != simdjson::SUCCESS) {
    return false;
  }
  for (auto item : object) {
    // Copied out and passed by value: a reference keeps the item in memory, and doubles the time.
    ondemand::raw_json_string raw_key;
    ondemand::value value;
    if (item.key().get(raw_key) != simdjson::SUCCESS ||
        item.value().get(value) != simdjson::SUCCESS) {
      return false;
    }
    const char* key_start = raw_key.raw();
    std::string_view token = value.raw_json_token();
    if (token.empty()) {
      return false;
    }
    const char* key_end = token.data() - 1;
    while (*key_end != '"') {
      --key_end;
    }
    const std::string_view key(key_start, key_end);
    if constexpr (kIsEvent) {
      if (token.front() == '{' && key == "args") {
        event.has_arguments = true;
        if (!read_object<false>(value, event)) {
          return false;
        }
        continue;
      }
    }
    if (!take_value(value, token)) {
      return false;
    }
    (kIsEvent ? event.members : event.arguments).push_back({.key = key, .value = trimmed(token)});
  }
  return true;
}

}  // namespace

struct EventParser::State {
  ondemand::parser parser;
  RawEvent event;
};

EventParser::EventParser() : state_(std::make_unique<State>()) {}

EventParser::~EventParser() = default;

EventParser::Result EventParser::parse(std::string_view text, const EventSink& sink) {
  Result result{.offset = 1};
  ondemand::document document;
  ondemand::array array;
  if (state_->parser.iterate(text.data(), text.size(), text.size() + kPadding).get(document) !=
          simdjson::SUCCESS ||
      document.get_array().get(array) != simdjson::SUCCESS) {
    return result;
  }
  const auto advance = [&] {
    const char* next = nullptr;
    const bool has_more = document.current_location().get(next) == simdjson::SUCCESS;
    result.offset = has_more ? static_cast<std::size_t>(next - text.data()) : text.size();
  };
  RawEvent& event = state_->event;
  for (auto element : array) {
    event.members.clear();
    event.arguments.clear();
    event.has_arguments = false;
    if (element.error() != simdjson::SUCCESS || !read_object<true>(element.value_unsafe(), event)) {
      return result;
    }
    advance();
    sink(event);
  }
  advance();
  result.closed = true;
  return result;
}

}  // namespace stepscope::detail
