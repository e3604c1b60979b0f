#pragma once

#include "model/profile_data.h"

namespace stepscope::detail {

/// The profile's samples. If it has none, the same figures from the Python frames among its events,
/// as torch's profiler traces them, or else from its operators' call sites.
SampleSets stacks_of(const ProfileData& data);

}  // namespace stepscope::detail
