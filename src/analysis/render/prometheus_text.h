#pragma once

#include <string>

#include "analysis/throughput/throughput.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// In Prometheus's text format. Counters cover the whole run, and gauges the `recent` steps.
std::string prometheus_text(const ProfileData& data, const StepSums& recent,
                            const std::string& run_name);

}  // namespace stepscope::detail
