#include "accounting/request_phases.h"

#include <algorithm>

namespace stepscope::detail {
namespace {

Batch batch_of_request(const ThreadRecords& thread, const EventRecord& request, Interval part) {
  const auto from = [&](std::int64_t time_ns) {
    return std::ranges::lower_bound(thread.begun, time_ns, {}, &EventRecord::start_ns);
  };
  // The request's own range may be an operator's, and shows nothing of what is inside it.
  auto first = from(part.start_ns);
  if (request.start_ns == part.start_ns) {
    first = std::find_if(first, from(part.end_ns), [](const EventRecord* range) {
      return is_operator_or_user_range(range->key->kind);
    });
    first += first != from(part.end_ns) && role_of(**first) == Role::other ? 1 : 0;
  }
  return {.time = part,
          .step = BatchStep{.loop_thread = thread.thread.get(), .start_ns = part.start_ns},
          .threads = {{.thread = thread.thread,
                       .continued = request.start_ns < part.start_ns ? thread.continued : Ranges(),
                       .begun = {first, from(part.end_ns)}}}};
}

}  // namespace

std::vector<InferredSpan> split_requests(const ThreadRecords& thread, Interval time,
                                         const RequestVisitor& visit) {
  std::vector<InferredSpan> inferred;
  PhaseSplitter splitter;
  std::int64_t busy_until_ns = INT64_MIN;
  for (const Ranges ranges : {thread.continued, thread.begun}) {
    for (const EventRecord* range : ranges) {
      if (range->key->kind != RangeKind::step) [[likely]] {
        continue;
      }
      const std::int64_t end_ns = std::min(range->end_ns, time.end_ns);
      const Interval part{std::min(std::max(range->start_ns, time.start_ns), end_ns), end_ns};
      PhaseTotals phases;
      // Where requests take turns on one thread, nothing shows whose an operator is.
      if (part.start_ns < busy_until_ns) {
        phases.time_ns[std::string(kRemainderName)] = part.length();
      } else {
        splitter.add(batch_of_request(thread, *range, part));
        phases = splitter.step();
        inferred.insert(inferred.end(), splitter.inferred().begin(), splitter.inferred().end());
        busy_until_ns = part.end_ns;
      }
      phases.steps = range->end_ns <= time.end_ns ? 1 : 0;
      visit(*range, phases);
    }
  }
  return inferred;
}

}  // namespace stepscope::detail
