#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "capture/cupti/device_feed.h"
#include "flight/flight_thread.h"

namespace stepscope::detail {

/// Copies CUDA's calls and work into a ring as CUPTI reports them. Any thread may call it.
class FlightDevice {
 public:
  /// Throws as `open_cuda_feed`.
  explicit FlightDevice(std::shared_ptr<FlightRing> ring);

  void switch_to(std::shared_ptr<FlightRing> ring);
  void copy_new(bool flushes = false) noexcept;
  /// Waits a moment for what was launched before `time_ns`.
  void catch_up(std::int64_t time_ns) noexcept;

 private:
  void copy(DeviceRecords records);
  void write(std::int64_t track, RangeKind kind, const auto& record);

  std::shared_ptr<FlightRing> ring_;
  std::mutex mutex_;
  std::unique_ptr<DeviceFeed> feed_;  ///< Null once it has failed.
  std::map<std::int64_t, std::unique_ptr<FlightThread>> writers_;
  std::int64_t dropped_ = 0;
  std::atomic<std::int64_t> complete_until_ns_{0};
};

}  // namespace stepscope::detail
