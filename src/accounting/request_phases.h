#pragma once

#include <functional>
#include <vector>

#include "accounting/phase_splitter.h"

namespace stepscope::detail {

/// Is given the phases of a request's part in one batch. `steps` is 1 if the request ends there.
using RequestVisitor = std::function<void(const EventRecord& request, const PhaseTotals& phases)>;

/// Splits each request of one thread into phases, by that thread's ranges alone, and returns the
/// inferred spans. `time` is that of a batch that lies in no loop's step.
std::vector<InferredSpan> split_requests(const ThreadRecords& thread, Interval time,
                                         const RequestVisitor& visit);

}  // namespace stepscope::detail
