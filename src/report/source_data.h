#pragma once

#include "base/json_output.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// What the Source view shows of one rank. Null if it has no stacks.
Json source_data(const ProfileData& data, bool with_source);

}  // namespace stepscope::detail
