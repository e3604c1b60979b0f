#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/profile_data.h"

namespace stepscope::detail {

/// Names the device work that ran over later work on its stream, if any did.
std::optional<std::string> covered_work_warning(const ProfileData& data);

/// True for a warning about the device that is worked out from the rows, and so is not stored.
bool is_derived_device_warning(std::string_view warning);

}  // namespace stepscope::detail
