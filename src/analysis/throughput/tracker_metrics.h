#pragma once

#include <stepscope/export.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "analysis/throughput/throughput.h"

namespace stepscope::detail {

/// What trackers are told of the whole run so far. It changes slowly, and takes a while to find.
struct RunFigures {
  std::optional<StepWork> work{};
  std::optional<double> overhead{};  ///< A fraction of the time in steps.
  std::int64_t peak_memory_bytes = 0;
  std::int64_t peak_device_memory_bytes = 0;
};

STEPSCOPE_API RunFigures figures_of(const ProfileData& data);

/// The metrics of some steps, by their names without "stepscope/". Those that are not known are
/// left out.
STEPSCOPE_API std::map<std::string, double> tracker_metrics(const StepSums& sums,
                                                            const RunFigures& run);

}  // namespace stepscope::detail
