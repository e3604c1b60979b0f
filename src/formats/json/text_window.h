#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "formats/json/byte_source.h"

namespace stepscope::detail {

/// The part of a stream that is in memory. The byte before the text, and `kPadding` after it, may
/// be read and written too.
class TextWindow {
 public:
  static constexpr std::size_t kPadding = 128;
  /// Small enough that the text and simdjson's index of it stay in the cache.
  static constexpr std::size_t kUsualSize = std::size_t{256} * 1024;

  explicit TextWindow(ByteSource& source, std::size_t size = kUsualSize);

  [[nodiscard]] std::string_view text() const { return {&storage_[begin_], end_ - begin_}; }
  [[nodiscard]] char* writable_text() { return &storage_[begin_]; }
  /// Of the start of the text in the stream.
  [[nodiscard]] std::uint64_t position() const { return position_; }
  void consume(std::size_t count) {
    begin_ += count;
    position_ += count;
  }

  /// Adds to the text, moving it. False at the end of the stream. Throws if the text is already as
  /// long as a value may be.
  bool extend();
  /// Adds to the text if little is left.
  void top_up();
  /// Consumes white space and commas, and returns the next character; '\0' at the end too.
  char next_token();

 private:
  ByteSource* source_;
  std::vector<char> storage_;
  std::size_t usual_size_;
  std::size_t begin_ = 1;
  std::size_t end_ = 1;
  std::uint64_t position_ = 0;
  bool ended_ = false;
};

constexpr bool is_json_space(char character) {
  return character == ' ' || character == '\n' || character == '\r' || character == '\t';
}

}  // namespace stepscope::detail
