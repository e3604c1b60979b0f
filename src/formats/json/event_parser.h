#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

namespace stepscope::detail {

/// As they stand in the file: the key without its quotes, and the value with any.
struct Member {
  std::string_view key;
  std::string_view value;
};

/// One element of `traceEvents`. It points into the text.
struct RawEvent {
  std::vector<Member> members;  ///< All but an `args` object.
  std::vector<Member> arguments;
  bool has_arguments = false;
};

using EventSink = std::function<void(const RawEvent&)>;

/// Splits events into their members with simdjson. It checks their structure and converts nothing.
class EventParser {
 public:
  static constexpr std::size_t kPadding = 64;

  struct Result {
    /// Where it stopped: at the first element that it did not pass on, or after the array.
    std::size_t offset = 0;
    bool closed = false;
  };

  EventParser();
  EventParser(const EventParser&) = delete;
  EventParser& operator=(const EventParser&) = delete;
  ~EventParser();

  /// `text` starts with an array, and `kPadding` bytes after it can be read.
  Result parse(std::string_view text, const EventSink& sink);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stepscope::detail
