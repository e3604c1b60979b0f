#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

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
  /// The processor time of the collector's thread, and an estimate of CUPTI's on other threads.
  [[nodiscard]] virtual std::int64_t cost_ns() const = 0;

  /// For when another client has taken CUPTI. The collector fails, and changes nothing there.
  virtual void give_way() = 0;
  /// Why the collector has stopped for good, in words that complete "because", or nothing.
  [[nodiscard]] virtual std::string failure() const = 0;
};

inline constexpr const char* kCuptiIsTaken =
    "CUPTI takes one client, and is in use by another, such as Nsight Systems, or LibTorch's "
    "profiler if that has run in this process";

/// False in a build that found no CUDA Toolkit.
bool has_cupti_collector();
/// False too if our release of CUPTI cannot be loaded, or LibTorch's profiler has used it.
bool can_open_cuda_feed();

// These two throw `std::runtime_error`, whose text completes "because".

/// It initialises the driver, so it is only for a user who has asked for CUDA by name.
void require_cuda_device();
std::unique_ptr<DeviceFeed> open_cuda_feed();

bool is_cuda_feed_open();

/// Tags the calling thread's CUDA calls with the operator that began at `start_ns`. If it returns
/// true, `leave_operator` must follow on the same thread.
bool enter_operator(std::int64_t start_ns);
void leave_operator();

}  // namespace stepscope::detail
