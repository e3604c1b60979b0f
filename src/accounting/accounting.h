#pragma once

#include <stepscope/export.h>

#include <cstdint>
#include <map>
#include <memory>
#include <span>

#include "accounting/batch.h"
#include "accounting/collective_timer.h"
#include "accounting/memory_account.h"
#include "accounting/phase_splitter.h"
#include "accounting/row_table.h"
#include "accounting/thread_account.h"

namespace stepscope::detail {

/// What the accounting adds to.
struct Accounts {
  explicit Accounts(std::shared_ptr<RowKeys> keys) : rows(std::move(keys)) {}

  RowTable rows;
  StepTotals totals;
};

/// Turns records into rows, phases and memory figures. Live threads, LibTorch's profiler and files
/// all feed it the same batches, so their views cannot disagree.
///
/// Between batches it keeps only what is still open, and the blocks of memory that are alive. A
/// copy goes on by itself, which lets a snapshot look ahead without changing the result.
class STEPSCOPE_API Accounting {
 public:
  explicit Accounting(const RunInfo& run);

  void add(const Batch& batch, Accounts& accounts);

  /// Of the last batch, on the loop's thread.
  [[nodiscard]] std::span<const InferredSpan> inferred() const { return phases_.inferred(); }
  [[nodiscard]] std::vector<MemoryUse> memory() const { return memory_.uses(); }
  /// See `MemoryAccount::stop`.
  void stop_following_memory(std::int64_t steps) { memory_.stop(steps); }

  /// Forgets the batches since `earlier` was copied from this, except for their blocks of memory.
  void go_back_to(Accounting earlier);

 private:
  void add_threads(const Batch& batch, Accounts& accounts, std::span<const Key*> makers);
  void add_unowned_memory(const Batch& batch, RowTable& rows, std::span<const Key*> makers) const;
  void add_work(const Batch& batch, RowTable& rows);

  bool as_torch_;
  double step_flops_ = 0;  ///< In the earlier batches of the open step.
  bool rows_have_memory_;  ///< They have none if only the first steps would add to it.
  PhaseSplitter phases_;
  CollectiveTimer collectives_;
  MemoryAccount memory_;
  std::map<std::shared_ptr<const ThreadInfo>, ThreadAccount> threads_;
  std::map<StreamId, std::shared_ptr<const ThreadInfo>> streams_;
};

/// For each thread's id, its allocations in order of time. With `as_torch`, id 0 has them all,
/// because torch's tables give a call the allocations of every thread.
using AllocationsByThread = std::map<std::int64_t, std::vector<const AllocationRecord*>>;
void add_allocations(AllocationsByThread& lists, std::span<const AllocationRecord> allocations,
                     bool as_torch);

}  // namespace stepscope::detail
