#pragma once

#include <stepscope/events.h>

#include "accounting/call_tree.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// Gives events what is known of their calls' arguments.
class EventArgumentFiller {
 public:
  EventArgumentFiller(const RunInfo& run, const CallTree& calls);

  void fill(Event& event, const Key& key) const;

 private:
  bool has_shapes_;
  /// Whether an input with a value always has the type of a scalar, or of a list of them. That does
  /// not hold in traces from before torch recorded values.
  bool types_show_scalars_;
};

}  // namespace stepscope::detail
