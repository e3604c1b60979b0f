#pragma once

#include <cstddef>
#include <string>

#include "model/profile_data.h"

namespace stepscope::detail {

struct TimelineData {
  std::string json{};        ///< Empty if there are no events.
  std::string summarised{};  ///< What was left out, as a sentence. Empty if nothing was.
};

/// One rank's tracks and arrows. Past `most_events`, some steps stay whole and the rest keep their
/// longest events.
TimelineData timeline_data(const ProfileData& data, std::size_t most_events);

}  // namespace stepscope::detail
