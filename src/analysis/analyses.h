#pragma once

#include <stepscope/analysis.h>

#include <algorithm>
#include <map>
#include <vector>

#include "accounting/timeline.h"
#include "tables/layers.h"

// The analyses of one rank, one a file. docs/analyses.md defines them.

namespace stepscope::detail {

/// Device work that starts within this of the work before it has waited only for that.
inline constexpr std::int64_t kKernelWaitNs = 30'000;

CriticalPath find_critical_path(const Timeline& timeline);

/// These need device work.
DeviceAnalysis analyze_device_time(const Timeline& timeline);
std::vector<StreamAnalysis> analyze_streams(const Timeline& timeline);
std::vector<KernelAnalysis> analyze_kernels(const Timeline& timeline);
std::vector<LaunchAnalysis> analyze_launches(const Timeline& timeline);
std::vector<CopyAnalysis> analyze_copies(const Timeline& timeline);
std::vector<SequenceAnalysis> analyze_sequences(const Timeline& timeline);

/// These read the statistics, and need no events.
std::vector<MemoryAnalysis> analyze_memory(const ProfileData& data);
std::optional<WorkAnalysis> analyze_work(const ProfileData& data);

/// For each stream, the indices of its work, in order of start.
std::map<StreamId, std::vector<std::size_t>> work_by_stream(const Timeline& timeline);

/// Bytes a nanosecond are gigabytes a second.
inline std::optional<double> bandwidth_gb_s(double bytes, double nanoseconds) {
  return bytes > 0 && nanoseconds > 0 ? std::optional(bytes / nanoseconds) : std::nullopt;
}

template <class Row>
void sort_largest_first(std::vector<Row>& rows, double Row::* figure) {
  std::ranges::stable_sort(rows, std::greater{}, figure);
}

}  // namespace stepscope::detail
