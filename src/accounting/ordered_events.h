#pragma once

#include <stepscope/export.h>

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "model/segment.h"

namespace stepscope::detail {

/// Orders ranges so that each comes before those inside it.
inline std::pair<std::int64_t, std::int64_t> outer_first(const EventRecord* record) {
  return {record->start_ns, -record->end_ns};
}

struct OrderedThread {
  std::shared_ptr<const ThreadInfo> info{};
  std::vector<const EventRecord*> events{};  ///< By `outer_first`, without Python frames.
};

/// A profile's events as the accounting takes them, in order of their threads' ids.
using OrderedEvents = std::vector<OrderedThread>;

OrderedEvents order_events(const Segments& segments);

/// Merges two lists that are each in order of start.
STEPSCOPE_API std::vector<const EventRecord*> in_order_of_start(
    std::span<const EventRecord> ranges, std::span<const EventRecord> calls = {});

}  // namespace stepscope::detail
