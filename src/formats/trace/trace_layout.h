#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/segment.h"

namespace stepscope::detail {

/// Above any id that Linux gives a thread, and below the 2^31 that viewers allow.
inline constexpr std::int64_t kFirstExtraTrack = std::int64_t{1} << 30U;
inline constexpr std::string_view kExtraTrackSuffix = ", overlapping ranges";
inline constexpr std::string_view kInferredTrackSuffix = ", inferred phases";

/// A thread's id, unless viewers cannot take that. torch's traces have 0 and negative ones.
constexpr std::int64_t track_of_thread(std::int64_t id) {
  constexpr std::int64_t kSpare = kFirstExtraTrack / 2;
  return id > 0 && id <= INT32_MAX ? id : kSpare + (id & ((kSpare / 2) - 1));
}

/// One row of a timeline. Its events nest or are disjoint, and are in order of their ends.
struct Track {
  std::int64_t id = 0;
  std::string name;
  std::vector<const EventRecord*> events;
};

struct FlowEnd {
  std::int64_t track = 0;
  std::int64_t start_ns = 0;
};

/// An arrow from a forward operator to its backward node.
struct Flow {
  FlowEnd forward;
  FlowEnd backward;
};

struct TraceLayout {
  std::vector<Track> tracks;
  std::vector<Flow> flows;
};

/// Gives each thread a track, and extra ones for its inferred phases and for ranges that are async
/// or cross another's end.
TraceLayout lay_out(const Segments& segments);

/// For each event of the track, the index of the innermost Python frame round it, or -1.
std::vector<std::int64_t> enclosing_frames(const Track& track);
/// The same for the innermost operator, range or step.
std::vector<std::int64_t> enclosing_ranges(const Track& track);

/// For each event of the track, whether it must give its call site. A stack is far longer than the
/// rest of an event, so a call leaves out the one that it shares with the operator round it.
std::vector<bool> gives_call_site(const Track& track);

}  // namespace stepscope::detail
