#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profile/key.h"

namespace stepscope::detail {

using Words = std::span<const std::uint64_t>;

/// An index into the capture's list of type names. Tensors' dtypes follow these.
using InputType = std::uint8_t;
inline constexpr InputType kOtherInput = 0;
inline constexpr InputType kScalarInput = 1;
inline constexpr InputType kScalarListInput = 2;
inline constexpr InputType kTensorListInput = 3;
inline constexpr InputType kFirstDtype = 4;

/// Where a range lies. Only the thread's recorder knows it, so it is set last.
struct KeyContext {
  RangeKind kind = RangeKind::op;
  bool in_validation = false;
  bool top_level = false;
  bool overflow = false;
  std::uint32_t phase = 0;  ///< The phase's `Key::id` plus one; 0 for none.

  [[nodiscard]] std::uint64_t pack() const {
    return static_cast<std::uint64_t>(kind) | (std::uint64_t{in_validation} << 8U) |
           (std::uint64_t{top_level} << 9U) | (std::uint64_t{overflow} << 10U) |
           (std::uint64_t{phase} << 32U);
  }

  static KeyContext unpack(std::uint64_t word) {
    return {.kind = static_cast<RangeKind>(word & 0xFFU),
            .in_validation = ((word >> 8U) & 1U) != 0,
            .top_level = ((word >> 9U) & 1U) != 0,
            .overflow = ((word >> 10U) & 1U) != 0,
            .phase = static_cast<std::uint32_t>(word >> 32U)};
  }
};

/// A key as plain words, built in a reused buffer, so that finding it allocates nothing:
/// the context, the name's length, the name, then for each input a tag and its sizes.
class KeyWords {
 public:
  /// Starts a new key.
  void reset(std::string_view name) {
    name_end_ = kNameStart + (name.size() / kWordBytes) + 1;
    size_ = 0;
    std::uint64_t* words = extend(name_end_);
    words[1] = name.size();
    words[name_end_ - 1] = 0;
    std::memcpy(words + kNameStart, name.data(), name.size());
  }

  void add_plain(InputType type) { *extend(1) = type; }

  void add_tensor(InputType dtype, std::span<const std::int64_t> sizes) {
    std::uint64_t* words = extend(1 + sizes.size());
    *words = dtype | (sizes.size() << 8U);
    for (const std::int64_t size : sizes) {
      *++words = static_cast<std::uint64_t>(size);
    }
  }

  /// `length` calls of `add_tensor` must follow.
  void add_tensor_list(std::size_t length) { *extend(1) = kTensorListInput | (length << 8U); }

  void drop_inputs() { size_ = name_end_; }
  void set_context(KeyContext context) { buffer_[0] = context.pack(); }

  [[nodiscard]] Words words() const { return {buffer_.data(), size_}; }
  [[nodiscard]] std::string_view name() const { return name_in(words()); }

  static std::uint64_t hash(Words words) {
    // The products do not depend on each other, so they overlap in the processor.
    constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;
    std::uint64_t sum = 0;
    for (const std::uint64_t word : words) {
      sum = std::rotl(sum, 23) + (word * kOdd);
    }
    return (sum ^ (sum >> 32U)) * kOdd;
  }

  /// Everything but `id` and `phase`, which need the other keys.
  static Key decode(Words words, std::span<const std::string> type_names);

 private:
  static constexpr std::size_t kWordBytes = sizeof(std::uint64_t);
  static constexpr std::size_t kNameStart = 2;

  static std::string_view name_in(Words words) {
    return {reinterpret_cast<const char*>(&words[kNameStart]), words[1]};
  }

  std::uint64_t* extend(std::size_t count) {
    if (size_ + count > buffer_.size()) [[unlikely]] {
      grow(size_ + count);
    }
    size_ += count;
    return buffer_.data() + (size_ - count);
  }
  void grow(std::size_t needed);

  std::vector<std::uint64_t> buffer_;
  std::size_t size_ = 0;
  std::size_t name_end_ = 0;
};

}  // namespace stepscope::detail
