#pragma once

#include <vector>

#include "profile/profile_data.h"

namespace stepscope::detail {

/// Removes the entries that have no calls, and adds their figures to the entries that have those
/// calls. A device's figures come after their step, when its rows may have been folded or given to
/// another thread, and a call's phase is not always inferred twice alike.
void apply_corrections(std::vector<StatisticsEntry>& entries);

}  // namespace stepscope::detail
