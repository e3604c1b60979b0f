#pragma once

#include <stepscope/analysis_results.h>

#include "tables/grid.h"
#include "tables/listing.h"

// The table of an analysis that is about FLOPs.

namespace stepscope::detail {

Grid work_grid(const WorkAnalysis& work, const Listing& listing);

}  // namespace stepscope::detail
