#pragma once

#include <array>
#include <string_view>

namespace stepscope {

/// The phase in which a step waits for its batch.
inline constexpr std::string_view kDataPhase = "data";
/// Starts the names of the metrics that describe the machine, and not the training.
inline constexpr std::string_view kSystemPrefix = "system/";
/// Starts the names of the metrics that a profiler logs.
inline constexpr std::string_view kOwnMetricPrefix = "stepscope/";
/// The first of these that a step logs is its loss.
inline constexpr auto kLossMetrics =
    std::to_array<std::string_view>({"loss", "train_loss", "train/loss"});
/// Beside the names of counts, in rates.
inline constexpr std::string_view kStepsName = "steps";

}  // namespace stepscope
