#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace stepscope::detail {

struct Repair {
  enum class Outcome : std::uint8_t { whole, unfinished, broken };

  Outcome outcome = Outcome::broken;
  std::size_t length = 0;  ///< Of a whole value, in the text.
};

/// Makes `json` the value that `text` starts with, as strict JSON in UTF-8, mending what PyTorch's
/// writers are known to get wrong: bare words, missing values, stray commas, unknown escapes, raw
/// control characters and invalid bytes. Throws `Refusal` for nesting past the limit.
Repair repair_json(std::string_view text, std::string& json);

}  // namespace stepscope::detail
