#pragma once

#include <optional>
#include <string_view>

#include "model/key.h"

// What a slice's `cat` says of it. Each function takes the category in lower case.

namespace stepscope::detail {

/// Nothing for a category that we do not know.
std::optional<RangeKind> kind_of_category(std::string_view category);

/// The kind of a piece of device work whose category is that of kernels. Nothing for a wait.
std::optional<RangeKind> kind_among_kernels(std::string_view category, std::string_view name);

/// These say nothing of the program's own work.
bool is_ignored_category(std::string_view category);

/// Such a slice has a device's hardware counters, and its times are not those of any work.
bool is_counter_category(std::string_view category);

/// Ends the notice that counts them, which an analysis lists among its notes.
inline constexpr std::string_view kCountersLeftOut = " left out: counters are not analysed";

}  // namespace stepscope::detail
