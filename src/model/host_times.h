#pragma once

#include <string_view>

#include "model/profile_data.h"

namespace stepscope::detail {

/// True if the program, or any of its ranks, used a device whose work the profile does not have.
/// An operator's time is then that of launching its work, and not of running it.
bool has_only_host_times(const ProfileData& data);

inline constexpr std::string_view kHostTimesWarning =
    "the program used a GPU that was not recorded, so these times are the host's: what it took to "
    "launch the work, and not to run it";

/// Takes the operators that have FLOPs as having run on the device, so that they get no FLOP/s from
/// the host's times. A torch trace does not say where each one ran.
void move_work_off_host(ProfileData& data);

}  // namespace stepscope::detail
