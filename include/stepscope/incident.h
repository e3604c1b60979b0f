#pragma once

#include <stepscope/location.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace stepscope {

enum class IncidentKind : std::uint8_t { slow_step, non_finite_metric, exception, requested, hang };

constexpr std::string_view name_of(IncidentKind kind) {
  switch (kind) {
    case IncidentKind::slow_step:
      return "slow_step";
    case IncidentKind::non_finite_metric:
      return "non_finite_metric";
    case IncidentKind::exception:
      return "exception";
    case IncidentKind::hang:
      return "hang";
    case IncidentKind::requested:
      break;
  }
  return "requested";
}

/// A step that a flight recorder saved, with the steps before it.
struct Incident {
  IncidentKind kind = IncidentKind::requested;
  std::int64_t step = 0;
  std::string reason{};  ///< What happened, and what took longer than in normal steps.
  std::filesystem::path path{};
  std::optional<Location> location{};  ///< The line that took the extra time, or where it hung.
};

/// An incident that was found in a run folder.
struct SavedIncident {
  std::string kind{};  ///< The name of an `IncidentKind`, or "recovered".
  std::int64_t step = 0;
  std::int64_t rank = 0;
  std::string reason{};
  std::string file{};  ///< Relative to the folder. Empty if the profile is the incident itself.
  std::optional<Location> location{};
};

}  // namespace stepscope
