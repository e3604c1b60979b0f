#pragma once

#include <vector>

#include "formats/recorded_file.h"
#include "formats/trace/raw_trace.h"

namespace stepscope::detail {

/// Puts one rank's events on Unix time, in threads and steps, with device work joined to its
/// launches.
RecordedFile assemble_trace(Metadata members, std::vector<RawTrack> tracks, KeyPool& keys,
                            const ReadOptions& options);

}  // namespace stepscope::detail
