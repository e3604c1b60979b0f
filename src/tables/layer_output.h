#pragma once

#include <stepscope/layers.h>

#include <string_view>
#include <vector>

#include "tables/grid.h"
#include "tables/listing.h"

namespace stepscope::detail {

/// Between the names in a range's path. They may have dots of their own.
inline constexpr std::string_view kRangeSeparator = " > ";

/// The slowest rows, still as a tree.
std::vector<LayerRow> slowest_rows(const std::vector<LayerRow>& rows, std::size_t limit);

Grid layer_grid(const std::vector<LayerRow>& rows, bool of_ranges, const Listing& listing);

}  // namespace stepscope::detail
