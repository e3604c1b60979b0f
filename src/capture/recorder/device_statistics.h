#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "capture/recorder/device_events.h"
#include "profile/call_amounts.h"
#include "profile/memory_replay.h"

namespace stepscope::detail {

/// What a device adds to the threads' statistics, so that the sum is what a reader would make of
/// the same trace: rows of its own, device figures for operators, and launches out of self time.
class DeviceStatistics {
 public:
  explicit DeviceStatistics(KeyRegistry& keys) : keys_(&keys) {}

  /// What the step adds. An entry may have no calls, and only correct a thread's own.
  std::vector<StatisticsEntry> add(const JoinedStep& step);
  [[nodiscard]] std::vector<MemoryUse> memory() const { return memory_.uses(); }

 private:
  void add_calls(const JoinedStep& step, const CallAmounts& amounts, const CallThread& thread);
  void add_work(const JoinedStep& step);
  void add_unowned_memory(const CallAmounts& amounts);
  StatisticsEntry& entry(const Key* key, const std::shared_ptr<const ThreadInfo>& thread);

  KeyRegistry* keys_;
  /// Of the step that is being added, by key and thread.
  std::map<std::pair<const Key*, std::int64_t>, StatisticsEntry> entries_;
  HeldKey memory_key_;
  std::map<StreamId, std::shared_ptr<const ThreadInfo>> streams_;
  MemoryReplay memory_;
};

}  // namespace stepscope::detail
