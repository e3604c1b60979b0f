#pragma once

#include <stepscope/location.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace stepscope {

enum class IncidentKind : std::uint8_t {
  slow_step,
  non_finite_metric,
  exception,
  requested,
  hang,
  out_of_memory
};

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
    case IncidentKind::out_of_memory:
      return "out_of_memory";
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
  /// The line that took the extra time, that hung, or that asked for too much memory.
  std::optional<Location> location{};
};

/// An out-of-memory error, with what only Python can say of one that it raised.
struct MemoryFailure {
  std::string error{};  ///< The whole message.
  /// A line for each frame, as in "train.py(12): main", the outermost first.
  std::string traceback{};
  /// A line for each group of tensors: their kind, bytes and count, and then a description.
  std::string tensors{};
  std::optional<Location> location{};  ///< If it is known without a traceback.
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
