#pragma once

#include <stepscope/export.h>
#include <stepscope/step_figures.h>

#include <string_view>
#include <vector>

namespace stepscope::detail {

/// Adds `amount` to the count of that name. Throws `std::invalid_argument` for a bad name or
/// amount, and changes nothing then.
STEPSCOPE_API void add_count(std::vector<Count>& counts, std::string_view name, double amount);

}  // namespace stepscope::detail
