#pragma once

#include "base/json_output.h"
#include "formats/json/json_value.h"
#include "model/profile_data.h"

// A summary's `phases` and `evidence`, which together hold its `StepTotals`.

namespace stepscope::detail {

void write_totals(Json& heading, const StepTotals& totals);
void read_totals(const JsonValue& heading, ProfileData& data);

}  // namespace stepscope::detail
