#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "formats/json/event_parser.h"
#include "formats/json/json_repair.h"
#include "formats/json/text_window.h"

namespace stepscope::detail {

/// Mends the value at the window's start into `json`, reading on as needed, and consumes it if it
/// is whole.
Repair::Outcome take_value(TextWindow& window, std::string& json);

/// Streams the objects of an array whose opening bracket has been consumed.
class ArrayScanner {
 public:
  /// `marker` is a key, in quotes, that every element has and that little else does.
  ArrayScanner(TextWindow& window, std::string_view marker) : window_(&window), marker_(marker) {}

  /// Mends only the stretches that simdjson rejects, unless `strict`. So without it, a value that
  /// nobody converts may be any word.
  void scan_events(const EventSink& sink, bool strict);

  /// False if the text ended before the array.
  [[nodiscard]] bool closed() const { return closed_; }
  [[nodiscard]] std::int64_t lost() const { return lost_; }

 private:
  using TextSink = std::function<void(std::string_view json)>;

  bool at_element();
  void take_element(const TextSink& sink);
  void skip_broken_elements();
  bool resumes_at(std::string_view text);
  bool parse_batch(EventParser& parser, const EventSink& sink);

  TextWindow* window_;
  std::string_view marker_;
  std::string json_;
  bool closed_ = false;
  std::int64_t lost_ = 0;
};

}  // namespace stepscope::detail
