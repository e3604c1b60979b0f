#pragma once

#include <algorithm>
#include <cstdint>

#include "model/roles.h"
#include "model/step_totals.h"

namespace stepscope::detail {

/// How long a step took, and how much of that was not training. Every view takes its step time
/// from here.
struct StepTime {
  std::int64_t whole_ns = 0;
  std::int64_t validation_ns = 0;
  std::int64_t compilation_ns = 0;
  std::int64_t hooks_ns = 0;

  /// From the phases of one step, or of several. Hooks are not set aside.
  static StepTime of_phases(const AmountsByName& phases) {
    StepTime time;
    for (const auto& [name, time_ns] : phases) {
      time.whole_ns += time_ns;
      time.validation_ns += name == kValidationName ? time_ns : 0;
      time.compilation_ns += name == kCompilationPhase ? time_ns : 0;
    }
    return time;
  }

  /// For a validation pass, a compilation or a hook that is inside no other of these.
  void set_aside(RangeKind kind, std::int64_t time_ns) {
    if (kind == RangeKind::hook) {
      hooks_ns += time_ns;
    } else {
      (kind == RangeKind::validation ? validation_ns : compilation_ns) += time_ns;
    }
  }

  /// For the history of all steps, of which the unrecorded ones show only their validation.
  [[nodiscard]] std::int64_t less_validation_ns() const { return less(validation_ns); }
  /// What the shares in findings are of.
  [[nodiscard]] std::int64_t recurring_ns() const { return less(validation_ns + compilation_ns); }
  /// For the step's row in tables, and for comparing runs.
  [[nodiscard]] std::int64_t own_ns() const {
    return less(validation_ns + compilation_ns + hooks_ns);
  }

 private:
  [[nodiscard]] std::int64_t less(std::int64_t aside_ns) const {
    return std::max<std::int64_t>(whole_ns - aside_ns, 0);
  }
};

}  // namespace stepscope::detail
