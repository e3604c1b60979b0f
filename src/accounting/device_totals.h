#pragma once

#include <stepscope/analysis_results.h>
#include <stepscope/export.h>

#include <cstddef>
#include <memory>
#include <vector>

#include "accounting/timeline.h"
#include "model/step_totals.h"

namespace stepscope::detail {

/// For each step, what its window was spent on.
std::vector<StepParts> split_into_parts(const Timeline& timeline);

/// Adds what the steps from `first` up to `last` show of the devices.
void add_device_totals(StepTotals& totals, const Timeline& timeline, std::size_t first,
                       std::size_t last);

/// Adds up the same while steps are recorded. A step's device work may run during the host's later
/// steps, so a step's events are held until those have come.
class STEPSCOPE_API DeviceStepQueue {
 public:
  void add(const std::shared_ptr<const Segment>& segment, StepTotals& totals);
  /// Adds the steps that are still held, as if the run had ended.
  void flush(StepTotals& totals) { measure(totals, true); }

 private:
  void measure(StepTotals& totals, bool to_the_end);

  Segments segments_;
  std::size_t new_bytes_ = 0;
  bool first_is_measured_ = false;  ///< It is held only because the next step starts at its end.
};

}  // namespace stepscope::detail
