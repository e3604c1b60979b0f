#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/key_words.h"

// A collective's arguments as part of a key's words: the two element counts, and then each text
// with a 0 after it. A character takes a whole word, because `KeyHasher` mixes only the low bits
// well.

namespace stepscope::detail {

inline constexpr std::array kCollectiveTexts{
    &CollectiveArguments::name, &CollectiveArguments::group, &CollectiveArguments::group_ranks,
    &CollectiveArguments::dtype};

/// Empty for null.
inline std::vector<std::int64_t> encode_collective(const CollectiveArguments* collective) {
  if (collective == nullptr) {
    return {};
  }
  std::vector<std::int64_t> words{collective->input_elements, collective->output_elements};
  for (const auto text : kCollectiveTexts) {
    words.insert(words.end(), (collective->*text).begin(), (collective->*text).end());
    words.push_back(0);
  }
  return words;
}

inline CollectiveArguments decode_collective(std::span<const std::int64_t> words) {
  CollectiveArguments collective{.input_elements = words[0], .output_elements = words[1]};
  std::size_t text = 0;
  for (const std::int64_t word : words.subspan(2)) {
    if (word == 0) {
      ++text;
    } else if (text < kCollectiveTexts.size()) {
      collective.*kCollectiveTexts[text] += static_cast<char>(word);
    }
  }
  return collective;
}

/// After the inputs, and before their values. `key` is a `KeyHasher` or a `KeyWords`.
[[gnu::always_inline]] inline void add_collective(auto& key, std::span<const std::int64_t> words) {
  if (!words.empty()) {
    key.add_tensor(kCollectiveTag, words);
  }
}

}  // namespace stepscope::detail
