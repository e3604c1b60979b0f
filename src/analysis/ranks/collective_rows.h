#pragma once

#include <stepscope/analysis.h>

#include <vector>

#include "model/profile_data.h"

// What a profile's rows say of its collectives, which needs no events.

namespace stepscope::detail {

std::vector<CollectiveAnalysis> collectives_in_rows(const std::vector<Profile>& ranks);

/// For a summary from the first release, which has no `CollectiveLog`: made-up steps, whose times
/// are the deciles of its collectives'.
CollectiveLog collective_log_from_rows(const ProfileData& data);

}  // namespace stepscope::detail
