#pragma once

#include <stepscope/lines.h>

#include <span>
#include <string>
#include <vector>

#include "base/json_output.h"
#include "model/samples.h"
#include "tables/grid.h"
#include "tables/listing.h"

namespace stepscope::detail {

/// Without what is set-up, unless nothing else was sampled.
std::vector<SampleView> without_setup(std::vector<SampleView> samples);

/// One row for each line, the largest time first.
std::vector<LineRow> rows_by_line(std::span<const SampleView> samples);

/// It has no warnings yet.
Lines find_lines(const SampleSets& sets, const LinesOptions& options = {});

Grid lines_grid(std::span<const LineRow> rows, const Listing& listing, const char* title = "Line");

Json location_json(const std::optional<Location>& location);
Json line_json(const LineRow& row);
Json gc_json(const std::optional<GarbageCollection>& gc);

}  // namespace stepscope::detail
