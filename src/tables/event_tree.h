#pragma once

#include <stepscope/events.h>

#include <memory>
#include <vector>

#include "model/profile_data.h"
#include "tables/table.h"

namespace stepscope::detail {

struct EventTree {
  std::vector<Event> events;
  std::vector<bool> top_level;  ///< Parallel to `events`.
  bool has_shapes = false;
  bool has_device_work = false;  ///< As events of its own.
  Measures measures;
  Footer footer;
};

/// Nests the events by time, under the rules by which the statistics were gathered.
std::shared_ptr<const EventTree> build_event_tree(const ProfileData& data,
                                                  const EventOptions& options);

}  // namespace stepscope::detail
