#pragma once

#include <stepscope/profiling_options.h>

#include <cstdint>
#include <functional>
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
  /// If a device that was asked for, or is in use, cannot be recorded, it says why on standard
  /// error.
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

  /// Under default options, starts the collector once the program itself has started CUDA. True if
  /// it does so now. `at_boundary` lets it ask the driver now and then, which is slow.
  bool look(bool at_boundary) { return is_looking_ && start_if_used(at_boundary); }
  [[nodiscard]] bool is_looking() const { return is_looking_; }
  /// Why the collector cannot go on, in words that complete "because", or nothing.
  std::string failure();
  /// Says so, and records no device from now on.
  void step_aside(const std::string& cause, std::int64_t recorded_steps);

  // The rest does nothing without our collector.

  void set_collecting(bool collecting);
  /// Gives `recorder` what has come. It never waits.
  void poll(Recorder& recorder);
  /// Waits, for ten seconds at most, until the device has run what the ended steps launched.
  void drain(Recorder& recorder);
  [[nodiscard]] std::int64_t cost_ns() const;
  void close();

 private:
  void try_to_open(ProfilerActivity device, const std::function<void()>& open);
  void open_named(ProfilerActivity device, Engine engine, bool engine_is_kineto);
  void open_kineto(ProfilerActivity device);
  void open_collector();
  bool start_if_used(bool at_boundary);
  void give_way_to_libtorch();

  std::optional<ProfilerActivity> for_kineto_;
  std::unique_ptr<DeviceFeed> feed_;
  bool wants_memory_;
  bool has_memory_ = false;
  bool is_looking_ = false;
  std::uint64_t boundaries_ = 0;
  std::int64_t final_cost_ns_ = 0;
  std::vector<std::string> notices_;
};

}  // namespace stepscope::detail
