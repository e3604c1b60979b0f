#pragma once

#include <stepscope/export.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "accounting/device_check.h"
#include "model/device_records.h"

namespace stepscope::detail {

/// A stretch in which operators were recorded.
struct Window {
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
};

/// Says when the device has reported all the work that a step launched, however
/// much later that runs. It never waits itself.
class STEPSCOPE_API DeviceJoin {
 public:
  using Release = std::function<void(DeviceRecords own)>;

  /// Past `max_waiting_bytes`, the oldest step goes without what has not come yet.
  DeviceJoin(Release release, std::size_t max_waiting_bytes)
      : release_(std::move(release)), max_waiting_bytes_(max_waiting_bytes) {}

  /// For a step that takes `bytes` of memory while it waits. Steps are released in this order.
  void add(std::vector<Window> windows, std::size_t bytes);
  /// Unless `is_recording`, what no waiting step owns is let go.
  void add(const DeviceRecords& records, bool is_recording);
  /// Runs `action` once the steps added so far have been released.
  void then(std::function<void()> action);

  /// Those that never came, came with no true times, or came after their step was released.
  [[nodiscard]] std::int64_t dropped_records() const;
  /// As in `DeviceCheck`.
  [[nodiscard]] const std::string& failure() const { return check_.failure(); }

 private:
  struct Waiting {
    std::size_t bytes;
    std::vector<Window> windows;
    std::vector<std::function<void()>> actions;

    [[nodiscard]] std::int64_t end_ns() const {
      return windows.empty() ? 0 : windows.back().end_ns;
    }
  };

  void file(const DeviceRecords& records);
  void file_work(std::int64_t correlation, const std::optional<LaunchedWork>& work);
  [[nodiscard]] bool is_complete(const Waiting& step) const;
  void release_first();
  void take_calls_and_work(const Waiting& step, DeviceRecords& own);

  Release release_;
  std::size_t max_waiting_bytes_;
  std::deque<Waiting> waiting_;
  std::size_t waiting_bytes_ = 0;

  std::multimap<std::int64_t, RuntimeCall> calls_by_start_;
  /// Work that came with no times has an empty value.
  std::multimap<std::int64_t, std::optional<LaunchedWork>> work_by_correlation_;
  std::multimap<std::int64_t, AllocationRecord> allocations_by_time_;
  std::int64_t complete_until_ns_ = 0;

  // Of the steps that were released last: the latest, and any before it that were not complete.
  std::vector<Window> released_windows_;
  std::int64_t first_released_id_ = INT64_MAX;
  std::int64_t last_released_id_ = 0;

  DeviceCheck check_;
  std::int64_t dropped_or_late_ = 0;
  std::int64_t untimed_work_ = 0;
};

}  // namespace stepscope::detail
