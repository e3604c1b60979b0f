#pragma once

#include <stepscope/key_averages.h>
#include <stepscope/table_options.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace stepscope::cli {

/// "5%", or a fraction below 1: a bare 5 could mean 5% or 500%. Nothing for any other text.
std::optional<double> parse_fraction(std::string_view text);

/// A number from 1, or `kAllRuns` for "all". Throws `std::invalid_argument` for any other text.
std::int64_t parse_run(std::string_view text);

/// The device's self time if it has any, and else the host's.
const char* usual_sort_key(const KeyAverages& rows);

/// Fills in the defaults of a table that is printed as text.
TableOptions for_text(TableOptions options);

}  // namespace stepscope::cli
