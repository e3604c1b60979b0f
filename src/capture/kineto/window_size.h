#pragma once

#include <algorithm>
#include <cstdint>

namespace stepscope::detail {

/// Decides how long a window of LibTorch's profiler stays open.
///
/// A window holds kilobytes for each event until it closes, and Kineto has 128 MB for a device's
/// records. But with a device, closing a window waits for the device, and opening one may lose
/// kernels. So there, small steps share a longer window.
class WindowSize {
 public:
  /// While a window is open, only its ranges can be counted, and not its device records. One range
  /// may launch a whole graph, so the number of steps comes from what the last window held.
  [[nodiscard]] bool is_full(std::int64_t steps, std::int64_t ranges, bool has_device) const {
    return ranges >= most_events_ || steps >= (has_device ? most_steps_ : kUsualSteps);
  }

  /// For a window with a device. `events` counts ranges and device records.
  void learn(std::int64_t steps, std::int64_t events, bool has_overflowed) {
    if (has_overflowed) {
      most_events_ = std::clamp<std::int64_t>(events / 2, 1, most_events_);
    }
    if (steps > 0 && events > 0) {
      const std::int64_t wanted =
          std::clamp(kUsualEvents * steps / events, kUsualSteps, kMostSteps);
      most_steps_ = std::clamp<std::int64_t>(most_events_ * steps / events, 1, wanted);
    }
  }

 private:
  static constexpr std::int64_t kUsualSteps = 50;
  static constexpr std::int64_t kUsualEvents = 100'000;  ///< About 200 MB when the window closes.
  static constexpr std::int64_t kMostSteps = 1000;  ///< Results come only when a window closes.

  std::int64_t most_events_ = 400'000;
  std::int64_t most_steps_ = kUsualSteps;
};

}  // namespace stepscope::detail
