#pragma once

#include <cstdint>
#include <unordered_map>

#include "base/text_buffer.h"
#include "model/device.h"

namespace stepscope::detail {

/// Writes a trace's device events, and numbers the host calls that they refer to.
class DeviceTraceWriter {
 public:
  /// `to_trace_time_ns` is added to every time.
  DeviceTraceWriter(TextBuffer& out, std::int64_t to_trace_time_ns)
      : out_(&out), to_trace_time_ns_(to_trace_time_ns) {}

  std::int64_t correlation_of(const EventRecord* call);
  void write(const DeviceActivity& device, std::int64_t host_pid);

 private:
  void open_slice(std::string_view category, std::string_view name, const DeviceWork& place);
  void write_work(const DeviceWork& work);
  void write_launch_arrow(const DeviceWork& work, std::int64_t host_pid);
  void write_sync(const DeviceSync& sync);

  TextBuffer* out_;
  std::int64_t to_trace_time_ns_;
  std::unordered_map<const EventRecord*, std::int64_t> correlations_;
};

}  // namespace stepscope::detail
