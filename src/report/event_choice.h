#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "accounting/intervals.h"
#include "model/segment.h"

namespace stepscope::detail {

/// Which events a page has room for. A parent is never shorter than its child, so none is orphaned.
class EventChoice {
 public:
  /// `events` are all of them, and `steps` those that are steps.
  EventChoice(std::vector<Interval> events, std::vector<const EventRecord*> steps,
              std::size_t most);

  [[nodiscard]] bool keeps(Interval event) const {
    return event.length() > longer_than_ns_ || is_in_whole_step(event);
  }
  /// Empty if all are kept.
  [[nodiscard]] std::string sentence(std::size_t kept) const;

 private:
  [[nodiscard]] bool is_in_whole_step(Interval event) const;

  std::size_t event_count_;
  std::int64_t longer_than_ns_ = -1;
  std::vector<const EventRecord*> whole_steps_;  ///< In order.
};

}  // namespace stepscope::detail
