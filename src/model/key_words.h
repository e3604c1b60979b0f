#pragma once

#include <stepscope/export.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/key.h"
#include "model/layer_names.h"

namespace stepscope::detail {

using Words = std::span<const std::uint64_t>;

/// An index into the session's list of type names. Tensors' dtypes follow these.
using InputType = std::uint8_t;
inline constexpr InputType kOtherInput = 0;
inline constexpr InputType kScalarInput = 1;
inline constexpr InputType kScalarListInput = 2;
inline constexpr InputType kTensorListInput = 3;
inline constexpr InputType kFirstDtype = 4;
/// No input: the tag's length is the `Key::id` of the calling frame.
inline constexpr InputType kCallerTag = 255;
/// No input either: the values of the one before it follow.
inline constexpr InputType kValuesTag = 254;
/// Last in a key: `CallValues` follow, a character to a word, with a 0 after each text. First come
/// the inputs' values, then each keyword's name and value.
inline constexpr InputType kCallValuesTag = 253;
/// No input: a collective's arguments follow.
inline constexpr InputType kCollectiveTag = 252;

/// Whom a call is credited to.
struct Owner {
  LayerId layer = 0;
  std::uint32_t range = 0;  ///< The `Key::id`, plus one, of the user's innermost range.

  [[nodiscard]] std::uint64_t pack() const { return layer | (std::uint64_t{range} << 32U); }
  static Owner unpack(std::uint64_t word) {
    return {.layer = static_cast<LayerId>(word), .range = static_cast<std::uint32_t>(word >> 32U)};
  }
};

/// What a key has beside its name and inputs.
struct KeyContext {
  RangeKind kind = RangeKind::op;
  bool in_validation = false;
  bool counts_work = false;
  bool off_host = false;
  bool updates_parameter = false;
  bool inferred = false;
  Owner owner{};  ///< A word of its own.

  [[nodiscard]] std::uint64_t pack() const {
    return static_cast<std::uint64_t>(kind) | (std::uint64_t{in_validation} << 8U) |
           (std::uint64_t{counts_work} << 9U) | (std::uint64_t{off_host} << 10U) |
           (std::uint64_t{updates_parameter} << 11U) | (std::uint64_t{inferred} << 12U);
  }

  static KeyContext unpack(Words words) {
    const auto bit = [&](unsigned place) { return ((words[0] >> place) & 1U) != 0; };
    return {.kind = static_cast<RangeKind>(words[0] & 0xFFU),
            .in_validation = bit(8),
            .counts_work = bit(9),
            .off_host = bit(10),
            .updates_parameter = bit(11),
            .inferred = bit(12),
            .owner = Owner::unpack(words[1])};
  }
};

constexpr std::uint64_t input_tag(InputType type, std::size_t length) {
  return type | (length << 8U);
}

/// A key as plain words, for the registry to compare: the context, its owner, the name's length,
/// the name, then for each input a tag and its sizes.
class STEPSCOPE_API KeyWords {
 public:
  /// Starts a new key in the same buffer.
  void reset(std::string_view name, KeyContext context);

  void add_plain(InputType type) { words_.push_back(input_tag(type, 0)); }
  void add_tensor(InputType dtype, std::span<const std::int64_t> sizes);
  /// `length` calls of `add_tensor` must follow.
  void add_tensor_list(std::size_t length) {
    words_.push_back(input_tag(kTensorListInput, length));
  }
  /// Of the input before.
  void add_values(std::span<const std::int64_t> values) { add_tensor(kValuesTag, values); }
  /// Before any input. `frame` is a `Key::id`.
  void add_caller(std::uint32_t frame) { words_.push_back(input_tag(kCallerTag, frame)); }

  [[nodiscard]] Words words() const { return words_; }

  /// Everything but `id`, `caller`, `layer`, `ranges` and `without_values`, which need the other
  /// keys.
  static Key decode(Words words, std::span<const std::string> type_names);
  static std::optional<std::size_t> caller_id(Words words);
  /// All of `words` if they have no `CallValues`.
  static Words without_values(Words words);

 private:
  std::vector<std::uint64_t> words_;
};

}  // namespace stepscope::detail
