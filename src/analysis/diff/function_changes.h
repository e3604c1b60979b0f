#pragma once

#include <stepscope/diff.h>

#include <vector>

namespace stepscope::detail {

/// A change of less than `least_us` a step is never significant.
std::vector<DiffFunction> compare_functions(const Profile& base, const Profile& other,
                                            double least_us);

}  // namespace stepscope::detail
