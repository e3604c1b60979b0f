#pragma once

#include <cstdint>
#include <vector>

namespace stepscope {

/// A tensor's sizes. Empty for a scalar, a list, an absent optional, or a nested or symbolic
/// tensor.
using Shape = std::vector<std::int64_t>;

}  // namespace stepscope
