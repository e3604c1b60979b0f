#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/device_records.h"

namespace stepscope::detail {

/// Holds a source of device records to two rules: every launch of a kernel or a graph has work, and
/// work runs in the day after its launch. Sources lose and misplace kernels without saying so.
/// A copy or a fill of nothing has no work, so those calls are not checked.
class DeviceCheck {
 public:
  /// For all the records of a step, with its calls in order of start. It moves work that cannot
  /// have run when it says to `untimed_work`.
  void add(DeviceRecords& step);

  /// Those that have no record of work at all.
  [[nodiscard]] std::int64_t launches_without_work() const { return launches_without_work_; }
  /// Once most launches have lost their work: why, in words that complete "because".
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  void judge();

  /// While a graph is captured, launches only add to it.
  std::optional<std::int64_t> capturing_thread_;
  std::int64_t launches_without_work_ = 0;
  // Since the last judgement.
  std::int64_t launches_ = 0;
  std::int64_t lost_ = 0;
  std::string failure_;
};

}  // namespace stepscope::detail
