#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/output_file.h"

namespace stepscope::detail {

using TextSink = std::function<void(std::string_view)>;

inline TextSink sink_for(OutputFile& file) {
  return [&file](std::string_view text) { file.write(text); };
}

/// Gathers small pieces of text in `storage` and passes them on in large ones.
class TextBuffer {
 public:
  TextBuffer(OutputFile& file, std::vector<char>& storage) : TextBuffer(sink_for(file), storage) {}
  TextBuffer(TextSink sink, std::vector<char>& storage) : sink_(std::move(sink)) {
    storage.resize(kCapacity);
    begin_ = next_ = storage.data();
  }

  TextBuffer& operator<<(std::string_view text) {
    if (text.size() > room()) [[unlikely]] {
      flush();
      if (text.size() > kCapacity) {
        sink_(text);
        return *this;
      }
    }
    std::memcpy(next_, text.data(), text.size());
    next_ += text.size();
    return *this;
  }

  TextBuffer& operator<<(std::int64_t number) {
    make_room_for_number();
    next_ = std::to_chars(next_, next_ + kLongestNumber, number).ptr;
    return *this;
  }

  /// Writes non-negative nanoseconds as microseconds with exactly three decimals.
  TextBuffer& microseconds(std::int64_t nanoseconds) {
    make_room_for_number();
    const auto value = static_cast<std::uint64_t>(nanoseconds);
    if (const std::uint64_t milliseconds = value / 1'000'000; milliseconds == 0) {
      next_ = std::to_chars(next_, next_ + 3, static_cast<unsigned>(value / 1000)).ptr;
    } else {
      write_milliseconds(milliseconds);
      write_three_digits(value / 1000);
    }
    *next_++ = '.';
    write_three_digits(value);
    return *this;
  }

  void flush() {
    sink_({begin_, next_});
    next_ = begin_;
  }

 private:
  static constexpr std::size_t kCapacity = std::size_t{256} * 1024;
  static constexpr std::size_t kLongestNumber = 24;

  [[nodiscard]] std::size_t room() const {
    return kCapacity - static_cast<std::size_t>(next_ - begin_);
  }

  void make_room_for_number() {
    if (room() < kLongestNumber) [[unlikely]] {
      flush();
    }
  }

  /// Hundreds of timestamps in a row share these digits.
  void write_milliseconds(std::uint64_t value) {
    if (value != milliseconds_) {
      milliseconds_ = value;
      digit_count_ = std::to_chars(digits_.begin(), digits_.end(), value).ptr - digits_.begin();
    }
    std::memcpy(next_, digits_.data(), digits_.size());
    next_ += digit_count_;
  }

  void write_three_digits(std::uint64_t value) {
    const auto last = static_cast<unsigned>(value % 1000);
    next_[0] = static_cast<char>('0' + (last / 100));
    next_[1] = static_cast<char>('0' + (last / 10 % 10));
    next_[2] = static_cast<char>('0' + (last % 10));
    next_ += 3;
  }

  TextSink sink_;
  std::uint64_t milliseconds_ = 0;
  std::array<char, 16> digits_{};
  std::ptrdiff_t digit_count_ = 0;
  char* begin_;
  char* next_;
};

}  // namespace stepscope::detail
