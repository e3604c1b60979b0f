#pragma once

#include <functional>
#include <span>
#include <vector>

#include "accounting/batch.h"
#include "accounting/ordered_events.h"
#include "accounting/steps.h"

namespace stepscope::detail {

/// Cuts stored events into a batch for each step, and for each stretch before, between and after.
void for_each_batch(std::span<const OrderedThread> events, const std::vector<Step>& steps,
                    const std::function<void(Batch&)>& visit);

}  // namespace stepscope::detail
