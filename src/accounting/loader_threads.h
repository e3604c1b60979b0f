#pragma once

#include <cstdint>
#include <set>

#include "model/profile_data.h"

namespace stepscope::detail {

/// The ids of the threads that load data for the loop, as far as a profile's rows show.
std::set<std::int64_t> find_loader_threads(const ProfileData& data);

}  // namespace stepscope::detail
