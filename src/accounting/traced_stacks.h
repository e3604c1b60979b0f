#pragma once

#include "model/profile_data.h"

namespace stepscope::detail {

/// For a profile with no samples: the same figures from the Python frames among its events, as
/// torch's profiler traces them, or else from its operators' call sites. Empty if it has neither.
SampleSets stacks_from_calls(const ProfileData& data);

/// Its samples or, failing those, `stacks_from_calls`.
inline SampleSets stacks_of(const ProfileData& data) {
  return data.samples.empty() ? stacks_from_calls(data) : data.samples;
}

}  // namespace stepscope::detail
