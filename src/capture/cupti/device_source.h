#pragma once

#include <stepscope/profiling_options.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/cupti/device_feed.h"
#include "capture/recorder/recorder.h"

namespace stepscope::detail {

/// Where a session's device records come from: LibTorch's profiler, our collector, or nowhere.
class DeviceSource {
 public:
  /// If the device that was asked for cannot be recorded, it says why on standard error.
  DeviceSource(const ProfilingOptions& options, bool engine_is_kineto);
  DeviceSource(const DeviceSource&) = delete;
  DeviceSource& operator=(const DeviceSource&) = delete;
  ~DeviceSource() { close(); }

  [[nodiscard]] bool is_on() const { return for_kineto_ || feed_; }
  [[nodiscard]] std::optional<ProfilerActivity> for_kineto() const { return for_kineto_; }
  [[nodiscard]] bool has_collector() const { return feed_ != nullptr; }
  [[nodiscard]] bool has_memory() const { return has_memory_; }
  [[nodiscard]] const std::vector<std::string>& notices() const { return notices_; }

  /// Prints it and keeps it, unless it has been told before.
  void tell(std::string notice);

  // The rest does nothing without our collector.

  void set_collecting(bool collecting);
  /// Gives `recorder` what has come. It never waits.
  void poll(Recorder& recorder);
  /// Waits, for ten seconds at most, until the device has run what the ended steps launched.
  void drain(Recorder& recorder);
  [[nodiscard]] std::int64_t background_ns() const;
  void close();

 private:
  void open(ProfilerActivity device, const ProfilingOptions& options, bool engine_is_kineto);

  std::optional<ProfilerActivity> for_kineto_;
  std::unique_ptr<DeviceFeed> feed_;
  bool has_memory_ = false;
  std::int64_t final_background_ns_ = 0;
  std::vector<std::string> notices_;
};

}  // namespace stepscope::detail
