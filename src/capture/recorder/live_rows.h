#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "accounting/accounting.h"
#include "accounting/row_snapshot.h"
#include "capture/recorder/cut.h"
#include "capture/recorder/key_registry.h"

namespace stepscope::detail {

/// Which statistics to copy. Until a cycle is ended, the open one is the whole run.
enum class Cycles : std::uint8_t { all, open };

/// A session's accounting, with its rows and totals kept within `max_keys` however long it runs.
class LiveRows {
 public:
  /// `memory_steps` is as in `RunInfo`.
  LiveRows(std::shared_ptr<KeyRegistry> keys, std::int64_t memory_steps);

  /// `outside` is also for the period's earlier batches: those of a trial or, for set-up, all.
  void add(const Batch& batch, Verdict verdict, Outside outside);
  [[nodiscard]] const Accounting& accounting() const { return accounting_; }
  void stop_following_memory(std::int64_t steps) { accounting_.stop_following_memory(steps); }
  /// What the memory figures would be after those batches.
  [[nodiscard]] std::vector<MemoryUse> memory_after(const std::vector<Batch>& later) const;
  StepTotals& totals() { return accounts_.totals; }

  /// Moves the rows to the stores, folds those, and frees the keys that nothing holds any more.
  void fold();
  void end_cycle();

  /// Sets the totals and memory. `later` are batches that will be added for good later on.
  RowSnapshot copy_to(ProfileData& data, Cycles cycles, const std::vector<Batch>& later) const;

 private:
  struct Trial {
    Accounting before;
    Accounts accounts;
    RowStore rows;
  };

  void retire_exited_threads();

  std::shared_ptr<KeyRegistry> keys_;
  std::shared_ptr<RowKeys> row_keys_;
  Accounting accounting_;
  Accounts accounts_;
  /// Only while a trial is too long for one batch, which is rare.
  std::optional<Trial> trial_;

  SharedRowStore open_cycle_;
  SharedRowStore earlier_cycles_;
  StepTotals earlier_totals_;
  std::vector<std::shared_ptr<const ThreadInfo>> exited_threads_;
};

}  // namespace stepscope::detail
