#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/text_buffer.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// Writes a trace's device events, and numbers the host calls that they refer to.
class DeviceTraceWriter {
 public:
  /// `to_trace_time_ns` is added to every time.
  DeviceTraceWriter(TextBuffer& out, const RunInfo& run, std::int64_t to_trace_time_ns)
      : out_(&out), run_(&run), to_trace_time_ns_(to_trace_time_ns) {}

  /// Notes a host call as it is written, and returns its correlation id.
  std::int64_t add_call(const EventRecord& call, std::int64_t track, std::int64_t external_id);
  /// Call it after all the host's events.
  void write(const DeviceActivity& device);

 private:
  struct Call {
    std::int64_t correlation = -1;
    std::int64_t track = 0;
    std::int64_t external_id = 0;
    bool has_arrow = false;
  };
  using Pieces = std::vector<const DeviceWork*>;

  [[nodiscard]] Call call_of(const HostCall& call) const;
  void write_name(const char* what, std::int32_t device, std::int64_t track, const char* argument,
                  const std::string& text);
  void name_device(std::int32_t device);
  /// Names the track, and returns its id. `is_main` asks for the stream's own number as the id.
  std::int64_t add_track(StreamId stream, const char* suffix, bool is_main = false);
  void open_slice(std::string_view category, std::string_view name, const DeviceWork& place,
                  std::int64_t track, const HostCall& call);
  void write_work(const DeviceWork& work, std::int64_t track);
  void write_launch_arrow(const DeviceWork& work, std::int64_t track);
  void write_range(const DeviceWork& range, std::int64_t track);
  void write_sync(const DeviceSync& sync, std::int64_t track);

  TextBuffer* out_;
  const RunInfo* run_;
  std::int64_t to_trace_time_ns_;
  std::unordered_map<const EventRecord*, Call> calls_;
  std::map<std::int32_t, std::int64_t> tracks_by_device_;  ///< How many each has.
};

}  // namespace stepscope::detail
