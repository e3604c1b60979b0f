#include "analysis/analyses.h"
#include "model/range_names.h"

namespace stepscope::detail {

std::vector<CopyAnalysis> analyze_copies(const Timeline& timeline) {
  struct Sums {
    std::int64_t calls = 0;
    std::int64_t total_ns = 0;
    std::optional<std::int64_t> bytes;
    std::int64_t sized_ns = 0;  ///< Of the copies whose size is known.
  };
  std::map<std::string, Sums> by_direction;
  for (const DeviceWork& work : timeline.work()) {
    if (work.key->kind == RangeKind::kernel) {
      continue;
    }
    Sums& sums = by_direction[copy_direction(*work.key)];
    ++sums.calls;
    sums.total_ns += work.self_ns();
    if (work.bytes >= 0) {
      sums.bytes = sums.bytes.value_or(0) + work.bytes;
      sums.sized_ns += work.duration_ns();
    }
  }
  std::vector<CopyAnalysis> copies;
  copies.reserve(by_direction.size());
  for (const auto& [direction, sums] : by_direction) {
    copies.push_back({.direction = direction,
                      .calls = sums.calls,
                      .time_us = to_microseconds(sums.total_ns),
                      .bytes = sums.bytes,
                      .bandwidth_gb_s = bandwidth_gb_s(static_cast<double>(sums.bytes.value_or(0)),
                                                       static_cast<double>(sums.sized_ns))});
  }
  sort_largest_first(copies, &CopyAnalysis::time_us);
  return copies;
}

}  // namespace stepscope::detail
