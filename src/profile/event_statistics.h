#pragma once

#include "profile/profile_data.h"

namespace stepscope::detail {

/// Fills `entries` from the events, with what a live capture of them would have gathered.
void derive_statistics(ProfileData& data);

}  // namespace stepscope::detail
