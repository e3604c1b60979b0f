#pragma once

#include <stepscope/profiler_activity.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <thread>

#include "capture/kineto/open_ranges.h"
#include "model/profile_data.h"

namespace torch::autograd::profiler {
struct ProfilerResult;
}

namespace stepscope::detail {

/// One run of LibTorch's profiler. It must be closed, on the thread that opened it.
class KinetoWindow {
 public:
  /// It records the shapes, memory and stacks that `wanted` has. `on_thread_exit` is called if the
  /// thread ends first. Throws if LibTorch's profiler is in use.
  KinetoWindow(const RunInfo& wanted, std::optional<ProfilerActivity> device,
               void (*on_thread_exit)());

  struct Closed {
    /// Null if other code had stopped LibTorch's profiler.
    std::unique_ptr<torch::autograd::profiler::ProfilerResult> result;
    bool has_waited = false;  ///< For a device that was in use.
    bool has_overflowed = false;
  };
  Closed close();

  /// Records an empty range with this name.
  static void show_marker(std::string_view prefix, std::size_t number);

  [[nodiscard]] bool has_device() const { return device_.has_value(); }
  [[nodiscard]] bool is_on_this_thread() const { return thread_ == std::this_thread::get_id(); }
  [[nodiscard]] std::int64_t ranges() const { return open_ranges_.begun(); }
  /// Whether Kineto has run out of room for the device's records. LibTorch says so from 2.13 on.
  [[nodiscard]] bool has_overflowed() const;

 private:
  std::optional<ProfilerActivity> device_;
  std::thread::id thread_ = std::this_thread::get_id();
  OpenRanges open_ranges_;
};

}  // namespace stepscope::detail
