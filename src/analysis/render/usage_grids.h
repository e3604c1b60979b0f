#pragma once

#include <stepscope/analysis_results.h>

#include "tables/grid.h"
#include "tables/listing.h"

// The tables of an analysis that are about memory and FLOPs.

namespace stepscope::detail {

Grid alive_at_peak_grid(const MemoryAnalysis& memory, const Listing& listing);
/// The last steps.
Grid step_memory_grid(const MemoryAnalysis& memory, const Listing& listing);
Grid work_grid(const WorkAnalysis& work, const Listing& listing);

}  // namespace stepscope::detail
