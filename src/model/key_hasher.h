#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "model/key_words.h"

namespace stepscope::detail {

/// Takes the same calls as `KeyWords`, but keeps only a hash, in a register.
///
/// A thread's table trusts the hash and compares nothing else. Among 80,000 keys, the chance that
/// any two share one is about 1 in 3 billion.
class KeyHasher {
 public:
  explicit KeyHasher(std::string_view name) {
    constexpr std::size_t kWordBytes = sizeof(std::uint64_t);
    const auto word_at = [&](std::size_t offset) {
      std::uint64_t word = 0;
      std::memcpy(&word, name.data() + offset, kWordBytes);
      return word;
    };
    mix(name.size());
    if (name.size() < kWordBytes) [[unlikely]] {
      for (const char character : name) {
        mix(static_cast<unsigned char>(character));
      }
    } else {
      // The last word overlaps the one before, so that most names take two and no loop.
      const std::size_t last = name.size() - kWordBytes;
      mix(word_at(0));
      for (std::size_t offset = kWordBytes; offset < last; offset += kWordBytes) {
        mix(word_at(offset));
      }
      mix(word_at(last));
    }
  }

  void add_plain(InputType type) { append(input_tag(type, 0)); }

  void add_tensor(InputType dtype, std::span<const std::int64_t> sizes) {
    append(input_tag(dtype, sizes.size()));
    for (const std::int64_t size : sizes) {
      append(static_cast<std::uint64_t>(size));
    }
  }

  void add_tensor_list(std::size_t length) { append(input_tag(kTensorListInput, length)); }

  void add_values(std::span<const std::int64_t> values) { add_tensor(kValuesTag, values); }

  void add_caller(std::uint32_t frame) { append(input_tag(kCallerTag, frame)); }

  [[nodiscard]] std::uint64_t name_hash() const { return name_hash_; }

  /// Never 0, which marks an empty slot.
  [[nodiscard]] std::uint64_t finish(KeyContext context) const {
    return mixed(name_hash_ + context.pack(),
                 inputs_ + (context.owner.pack() * 0xA0761D6478BD642FU)) |
           (std::uint64_t{1} << 63U);
  }

 private:
  static std::uint64_t mixed(std::uint64_t state, std::uint64_t word) {
    const __uint128_t product = __uint128_t{state ^ word} * 0x9E3779B97F4A7C15U;
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
  }

  void mix(std::uint64_t word) { name_hash_ = mixed(name_hash_, word); }

  // Tags and sizes differ in their low bits, so a polynomial is enough, and it runs beside the
  // name.
  void append(std::uint64_t word) { inputs_ = (inputs_ + word) * 0xD1342543DE82EF95U; }

  std::uint64_t name_hash_ = 0x243F6A8885A308D3U;
  std::uint64_t inputs_ = 0x13198A2E03707345U;
};

}  // namespace stepscope::detail
