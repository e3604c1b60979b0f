#pragma once

#include <memory>
#include <vector>

#include "formats/recorded_file.h"
#include "formats/trace/raw_trace.h"

namespace stepscope::detail {

struct HostThread {
  std::shared_ptr<ThreadInfo> info{};
  /// In order of start. Of two with the same times, the inner one is first, as when recorded.
  std::shared_ptr<std::vector<EventRecord>> events{};
  std::vector<std::int64_t> ids{};  ///< Each event's `RawSlice::id`.
  std::vector<AllocationRecord> allocations{};
};

/// Takes the host events out of the tracks, and fills in what they show of the run.
std::vector<HostThread> make_host_threads(std::vector<RawTrack>& tracks, RecordedFile& file,
                                          KeyPool& keys, const ReadOptions& options);

}  // namespace stepscope::detail
