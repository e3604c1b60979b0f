#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/segment.h"

namespace stepscope::detail {

/// A host event that a device event refers to. `record` is null if it is not in the profile.
struct HostCall {
  const EventRecord* record = nullptr;
  std::int64_t thread = 0;
};

struct StreamId {
  std::int32_t device = 0;
  std::int32_t stream = 0;

  auto operator<=>(const StreamId&) const = default;
};

/// A stream takes a thread's place in statistics.
inline ThreadInfo describe_stream(StreamId stream) {
  return {.id = stream.stream, .name = "stream on device " + std::to_string(stream.device)};
}

/// A kernel, a copy or a fill. A figure below zero is unknown.
struct DeviceWork {
  const Key* key = nullptr;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  StreamId stream{};
  HostCall launch{};
  std::int64_t bytes = -1;
  float occupancy_percent = -1;
  float blocks_per_sm = -1;
  std::int64_t covered_ns = 0;  ///< As `find_covered_work` sets it.

  [[nodiscard]] std::int64_t duration_ns() const { return end_ns - start_ns; }
  /// What it adds to totals: its duration, less the later work on its stream that it runs over.
  [[nodiscard]] std::int64_t self_ns() const { return duration_ns() - covered_ns; }
};

/// A stream runs its work in order, so a piece that outlasts a later one usually has a wrong end.
/// This gives the time that they share to the later work, so that no total counts it twice. Pieces
/// that only overlap at their ends, as Hopper's kernels do, keep their times, as they do in torch.
STEPSCOPE_API void find_covered_work(std::span<DeviceWork> work);

/// What a host call made the host, or a stream, wait for.
struct DeviceSync {
  enum class Kind : std::uint8_t {
    host_for_device,
    host_for_stream,
    host_for_event,
    stream_for_event
  };

  Kind kind = Kind::host_for_device;
  HostCall call{};
  StreamId stream{};
  // For an event: the stream that it was recorded on, and the call that recorded it.
  std::int32_t event_stream = -1;
  HostCall event_call{};
};

struct DeviceActivity {
  std::vector<DeviceWork> work{};    ///< In order of start.
  std::vector<DeviceWork> ranges{};  ///< Of the kind `device_range`.
  std::vector<DeviceSync> syncs{};
};

}  // namespace stepscope::detail
