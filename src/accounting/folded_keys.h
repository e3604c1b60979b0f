#pragma once

#include <cstdint>
#include <string>

#include "model/key.h"

namespace stepscope::detail {

/// How much of a key is left. Each level has lost what the one before had lost, and more. None
/// loses the layer, the direction or whether there is work, so their totals stay exact.
enum class Detail : std::uint8_t {
  all,
  no_inputs,
  no_context,  ///< No ranges, stack or marked phase.
  no_name,
};

/// The next level at which `key`, which is at `detail`, has less.
Detail less_detail(const Key& key, Detail detail);

/// Equal for two keys if they fold to the same key at `detail`.
std::string folded_identity(const Key& key, Detail detail);
/// The key's work, if it has any, becomes zero.
HeldKey folded_key(const Key& key, Detail detail);

}  // namespace stepscope::detail
