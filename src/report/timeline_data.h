#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "model/profile_data.h"

namespace stepscope::detail {

struct TimelineData {
  std::string json{};              ///< Empty if there are no events.
  std::string summarised{};        ///< What was left out, as a sentence. Empty if nothing was.
  std::int64_t start_unix_ns = 0;  ///< Of the first event, from which the JSON's times count.
  bool ends_in_stub = false;       ///< Its last step has next to nothing in it.
};

/// One rank's tracks, phases and arrows. Past `most_events`, some steps stay whole and the rest
/// keep their longest events.
TimelineData timeline_data(const ProfileData& data, std::size_t most_events);

}  // namespace stepscope::detail
