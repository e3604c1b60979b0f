#include "report/phase_spans.h"

#include <algorithm>
#include <utility>

#include "accounting/batch_cutter.h"
#include "accounting/phase_splitter.h"

namespace stepscope::detail {
namespace {

/// All of a validation pass is validation, whatever the program marks inside it.
bool names_its_phase(const Key& key) {
  return key.kind == RangeKind::validation ||
         (!key.in_validation && (key.is_marked_span() || key.kind == RangeKind::compilation));
}

}  // namespace

std::vector<NamedSpan> find_phase_spans(const OrderedEvents& events,
                                        const std::vector<Step>& steps) {
  std::vector<NamedSpan> spans;
  PhaseSplitter splitter;
  for_each_batch(events, steps, [&](const Batch& batch) {
    splitter.add(batch);
    for (const InferredSpan& span : splitter.inferred()) {
      spans.push_back({.time = span.time, .name = std::string(name_of(span.phase))});
    }
    for (const ThreadRecords& thread : batch.threads) {
      for (const EventRecord* range : thread.begun) {
        if (names_its_phase(*range->key)) {
          spans.push_back({.time = interval_of(*range), .name = phase_name(*range->key)});
        }
      }
    }
  });
  std::ranges::stable_sort(spans, {}, [](const NamedSpan& span) {
    return std::pair(span.time.start_ns, -span.time.end_ns);
  });
  return spans;
}

}  // namespace stepscope::detail
