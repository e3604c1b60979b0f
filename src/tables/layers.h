#pragma once

#include <stepscope/layers.h>

#include "model/profile_data.h"

namespace stepscope::detail {

LayerTree find_layers(const ProfileData& data);
bool has_ranges(const RunInfo& run);
LayerTree find_ranges(const ProfileData& data);

}  // namespace stepscope::detail
