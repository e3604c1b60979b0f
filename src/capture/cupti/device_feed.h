#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "model/device_records.h"

namespace stepscope::detail {

/// One reader of our CUPTI collector. None of its calls synchronises the device.
class DeviceFeed {
 public:
  enum class Flush : std::uint8_t {
    finished,   ///< The buffers in which all work has ended.
    everything  ///< Work that has not ended is counted as dropped.
  };

  DeviceFeed() = default;
  DeviceFeed(const DeviceFeed&) = delete;
  DeviceFeed& operator=(const DeviceFeed&) = delete;
  virtual ~DeviceFeed() = default;

  /// Work that was launched while collecting is reported even if it runs later.
  virtual void set_collecting(bool collecting) = 0;
  /// Does now what the collector's thread does ten times a second.
  virtual void flush(Flush which) = 0;
  /// What has come since the last call, if anything has.
  virtual std::optional<DeviceRecords> take() = 0;
  /// The processor time of the collector's thread.
  [[nodiscard]] virtual std::int64_t background_ns() const = 0;
};

/// Throws `std::runtime_error`, whose text completes "because".
std::unique_ptr<DeviceFeed> open_cuda_feed();
/// While one is, nothing else in the process can use CUPTI.
bool is_cuda_feed_open();

/// Tags the calling thread's CUDA calls with the operator that began at `start_ns`. If it returns
/// true, `leave_operator` must follow on the same thread.
bool enter_operator(std::int64_t start_ns);
void leave_operator();

}  // namespace stepscope::detail
