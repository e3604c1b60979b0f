#pragma once

#include <string>
#include <vector>

#include "accounting/steps.h"

namespace stepscope::detail {

struct NamedSpan {
  Interval time{};
  std::string name{};
};

/// When each phase ran, whether it was marked or inferred. In order of start, and an outer span
/// comes before those inside it.
std::vector<NamedSpan> find_phase_spans(const OrderedEvents& events,
                                        const std::vector<Step>& steps);

}  // namespace stepscope::detail
