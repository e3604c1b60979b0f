#pragma once

#include <stepscope/analysis_results.h>

#include <cstdint>
#include <map>
#include <string>

namespace stepscope::detail {

inline constexpr std::size_t kMemoryStepsKept = 1024;

/// Of the blocks that a layer, or one under it, allocated.
struct LayerMemory {
  std::int64_t live_bytes = 0;
  std::int64_t peak_bytes = 0;
};

/// What is known of one device's memory. `growth_bytes_per_step` is left to the analysis.
struct MemoryUse : MemoryAnalysis {
  std::map<std::string, LayerMemory> layers{};
};

}  // namespace stepscope::detail
