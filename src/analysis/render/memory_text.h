#pragma once

#include <stepscope/memory.h>

#include <string>

#include "tables/listing.h"

namespace stepscope::detail {

/// The peak, what it was for, and which steps it covers. Empty if nothing was allocated.
std::string peak_memory_line(const MemoryAnalysis& memory);

/// That line, and the tables of layers, lines, operators and steps.
std::string memory_text(const MemoryAnalysis& memory, const Listing& listing);

}  // namespace stepscope::detail
