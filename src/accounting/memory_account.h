#pragma once

#include <stepscope/export.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "accounting/batch.h"
#include "accounting/memory_ledger.h"
#include "accounting/memory_passes.h"
#include "accounting/phase_splitter.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// Follows recorded allocations, on the host and on each device, and gives each block its kind.
///
/// A source's note on a block decides that. Without one, a block is an activation if a forward pass
/// allocated it, a gradient if a backward pass did and it outlived the pass, and optimizer state if
/// the optimizer did and it outlived the update.
class STEPSCOPE_API MemoryAccount {
 public:
  explicit MemoryAccount(const RunInfo& run);

  /// `makers` has each allocation's maker, or null if it was made while nothing was recorded.
  void add(const Batch& batch, std::span<const Key* const> makers,
           std::span<const PhaseSpan> phases);
  /// See `MemoryLedger::follow`.
  void follow(const MemoryAccount& later);
  /// For when the allocator is no longer watched, after this many steps. Later batches change
  /// nothing.
  void stop(std::int64_t steps);
  [[nodiscard]] std::vector<MemoryUse> uses() const;

 private:
  using Instant = MemoryLedger::Instant;
  /// A block that has its kind only if it stays alive for long enough.
  struct Candidate {
    std::int64_t device = -1;
    MemoryLedger::BlockId block{};
  };

  void catch_up(const Batch& batch);
  void begin_step(const BatchStep& step);
  void apply(const AllocationRecord& record, const Key* maker);
  void allocate(const AllocationRecord& record, std::int64_t address, const Key* maker,
                std::string_view phase);
  void end_pass(std::int64_t thread);
  void settle(std::vector<Candidate>& candidates, MemoryKind kind,
              MemoryKind from = MemoryKind::other);
  /// Times must not go back within a batch.
  Instant instant_at(std::int64_t time_ns);
  MemoryLedger& ledger_of(std::int64_t device);
  std::int64_t make_up_address(const AllocationRecord& allocation);

  bool sees_every_host_block_;
  std::optional<std::int64_t> stopped_after_steps_;
  std::map<std::int64_t, MemoryLedger> ledgers_;
  std::optional<BatchStep> open_step_;
  std::string first_phase_;  ///< Of that step.

  BackwardPasses passes_;
  std::map<std::int64_t, std::vector<Candidate>> gradients_;  ///< By thread.
  std::vector<Candidate> optimizer_state_;
  /// What a forward pass took with `empty` is no activation if it outlives the step. That is how
  /// `DistributedDataParallel` makes its buckets.
  std::vector<Candidate> reserved_;

  // During `add`: the phases that are still to come, and the name of the first.
  std::span<const PhaseSpan> phases_;
  std::string phase_;

  /// By device and size.
  std::map<std::pair<std::int64_t, std::int64_t>, std::vector<std::int64_t>> made_up_addresses_;
  std::int64_t last_made_up_ = 0;
};

}  // namespace stepscope::detail
