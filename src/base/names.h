#pragma once

#include <string_view>

namespace stepscope {

/// The phase in which a step waits for its batch.
inline constexpr std::string_view kDataPhase = "data";
/// Starts the names of the metrics that describe the machine, and not the training.
inline constexpr std::string_view kSystemPrefix = "system/";

}  // namespace stepscope
