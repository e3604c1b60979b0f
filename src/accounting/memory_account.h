#pragma once

#include <stepscope/export.h>

#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "accounting/batch.h"
#include "accounting/memory_ledger.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// Follows recorded allocations, on the host and on each device.
class STEPSCOPE_API MemoryAccount {
 public:
  explicit MemoryAccount(const RunInfo& run);

  /// `makers` has each allocation's maker, or null if it was made while nothing was recorded.
  void add(const Batch& batch, std::span<const Key* const> makers);
  /// See `MemoryLedger::follow`.
  void follow(const MemoryAccount& later);
  [[nodiscard]] std::vector<MemoryUse> uses() const;

 private:
  void begin_step(std::int64_t step);
  void catch_up(const Batch& batch);
  void apply(AllocationRecord allocation, const Key* maker);
  MemoryLedger& ledger_of(std::int64_t device);
  std::int64_t make_up_address(const AllocationRecord& allocation);

  bool sees_every_host_block_;
  std::map<std::int64_t, MemoryLedger> ledgers_;
  std::optional<std::int64_t> open_step_;
  /// By device and size.
  std::map<std::pair<std::int64_t, std::int64_t>, std::vector<std::int64_t>> made_up_addresses_;
  std::int64_t last_made_up_ = 0;
};

}  // namespace stepscope::detail
