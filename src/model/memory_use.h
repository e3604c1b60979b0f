#pragma once

#include <stepscope/export.h>
#include <stepscope/memory.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/frame.h"

namespace stepscope::detail {

inline constexpr std::size_t kMemoryStepsKept = 1024;
inline constexpr std::size_t kMostMemoryRows = 200;
inline constexpr std::size_t kMostMemoryPoints = 256;
/// How many steps `stepscope run` follows memory through, unless it is told to follow all. The
/// second is the first that has the optimizer's state throughout.
inline constexpr std::int64_t kFirstMemorySteps = 4;
/// Without `with_stack`, a block has a line if it is this large. Finding the line of each small
/// block would take longer than the operator that fills it.
inline constexpr std::int64_t kSmallestBlockWithLine = 16 << 10;

/// Of the blocks that a layer, or one under it, allocated.
struct LayerMemory {
  std::int64_t live_bytes = 0;
  std::int64_t peak_bytes = 0;
};

/// A row of `by_line` whose frames have not been named yet.
struct MemoryOfSite : MemoryByKind {
  std::shared_ptr<const LazyCallSite> site{};
};

/// What was alive when the allocator last refused a block.
struct MemoryAtRefusal {
  std::int64_t asked_bytes = 0;
  bool was_recording = false;
  std::vector<HeldMemory> alive{};
};

/// What is known of one device's memory. `growth_bytes_per_step` is left to the analysis.
struct MemoryUse : MemoryAnalysis {
  std::map<std::string, LayerMemory> layers{};
  /// Naming native frames can take a second, and a snapshot holds up training while it is taken.
  std::vector<MemoryOfSite> by_site{};
  std::optional<MemoryAtRefusal> at_refusal{};

  /// With `by_site` named and added to `by_line`.
  [[nodiscard]] STEPSCOPE_API MemoryAnalysis with_lines() const;
};

/// Adds up the rows that have the same `name`, and keeps the largest, in order.
template <class Row, class Name>
std::vector<Row> largest_memory_rows(const std::vector<Row>& rows, Name Row::* name) {
  std::map<Name, MemoryByKind> sums;
  for (const Row& row : rows) {
    sums[row.*name] += row;
  }
  std::vector<Row> largest;
  for (const auto& [key, bytes] : sums) {
    Row& row = largest.emplace_back();
    row += bytes;
    row.*name = key;
  }
  std::ranges::stable_sort(largest, std::greater{}, &MemoryByKind::total);
  largest.resize(std::min(largest.size(), kMostMemoryRows));
  return largest;
}

/// Adds another session's figures to those of the same device.
void add_memory(std::vector<MemoryUse>& devices, const MemoryUse& more);

}  // namespace stepscope::detail
