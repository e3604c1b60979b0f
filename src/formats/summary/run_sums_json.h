#pragma once

#include "base/json_output.h"
#include "formats/json/json_value.h"
#include "model/profile_data.h"

// A summary's sums over all steps, recorded or not: wall time, counts, data wait and the loss.

namespace stepscope::detail {

void write_run_sums(Json& heading, const ProfileData& data);
/// Call it once the rest of `data.step_log` is set.
void read_run_sums(const JsonValue& heading, ProfileData& data);

}  // namespace stepscope::detail
