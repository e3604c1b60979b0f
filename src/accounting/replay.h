#pragma once

#include <vector>

#include "accounting/ordered_events.h"
#include "accounting/steps.h"
#include "model/profile_data.h"

// Feeds events that were stored, in a file or in a profile, to the accounting.

namespace stepscope::detail {

/// Sets the entries, totals and memory to what a live session of the events would have gathered.
void account_for_events(ProfileData& data);

/// One element for each of `steps`.
std::vector<PhaseTotals> split_into_phases(const OrderedEvents& events,
                                           const std::vector<Step>& steps);

}  // namespace stepscope::detail
