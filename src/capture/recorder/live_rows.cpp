#include "capture/recorder/live_rows.h"

#include <algorithm>
#include <utility>

namespace stepscope::detail {
namespace {

/// A step's row may be given back self time after its call has been moved on.
bool has_figures(const RowTable::Row& row) {
  return row.entry.statistics.count > 0 || row.entry.statistics.self_ns != 0;
}

void copy_rows(const RowTable& table, RowSnapshot& snapshot) {
  for (const RowTable::Row& row : table.rows()) {
    if (has_figures(row)) {
      snapshot.add(row.entry, row.added_at);
    }
  }
}

void move_rows(RowTable& table, RowStore& store) {
  for (RowTable::Row& row : table.take_rows()) {
    if (has_figures(row)) {
      store.add(std::move(row.entry), row.added_at);
    }
  }
}

}  // namespace

LiveRows::LiveRows(std::shared_ptr<KeyRegistry> keys, std::int64_t memory_steps)
    : keys_(std::move(keys)),
      row_keys_(std::make_shared<RowKeys>(&keys_->growth())),
      accounting_(RunInfo{.has_memory = true, .memory_steps = memory_steps}),
      accounts_(row_keys_),
      open_cycle_(keys_->limits()),
      earlier_cycles_(keys_->limits()) {}

void LiveRows::add(const Batch& batch, Verdict verdict, Outside outside) {
  if (outside == Outside::setup) {
    RowStore earlier = std::exchange(open_cycle_.edit(), RowStore(keys_->limits()));
    move_rows(accounts_.rows, earlier);
    open_cycle_.edit().add(std::move(earlier), outside);
  }
  if (verdict == Verdict::on_trial) {
    if (!trial_) {
      trial_ = {.before = accounting_,
                .accounts = Accounts(row_keys_),
                .rows = RowStore(keys_->limits())};
    }
    accounting_.add(batch, trial_->accounts);
    return;
  }
  if (trial_ && verdict == Verdict::discarded) {
    accounting_.go_back_to(std::move(trial_->before));
  } else if (trial_) {
    move_rows(trial_->accounts.rows, trial_->rows);
    outside == Outside::no ? open_cycle_.edit().add(std::move(trial_->rows))
                           : open_cycle_.edit().add(std::move(trial_->rows), outside);
    accounts_.totals.add(trial_->accounts.totals);
  }
  trial_.reset();
  accounting_.add(batch, accounts_);

  for (const ThreadRecords& thread : batch.threads) {
    if (thread.is_last) {
      exited_threads_.push_back(thread.thread);
    }
  }
  if (constexpr std::size_t kThreadsKeptApart = 128; exited_threads_.size() >= kThreadsKeptApart) {
    retire_exited_threads();
  }
}

void LiveRows::fold() {
  move_rows(accounts_.rows, open_cycle_.edit());
  open_cycle_.edit().fold();
  earlier_cycles_.edit().fold();
  if (trial_) {
    move_rows(trial_->accounts.rows, trial_->rows);
    trial_->rows.fold();
  }
  row_keys_->free_unused();
  keys_->free_unused();
}

void LiveRows::end_cycle() {
  RowStore& earlier = earlier_cycles_.edit();
  earlier.add(std::exchange(open_cycle_.edit(), RowStore(keys_->limits())));
  move_rows(accounts_.rows, earlier);
  earlier_totals_.add(std::exchange(accounts_.totals, {}));
}

RowSnapshot LiveRows::copy_to(ProfileData& data, Cycles cycles,
                              const std::vector<Batch>& later) const {
  RowSnapshot rows(keys_->limits(), keys_);
  if (cycles == Cycles::all) {
    rows.share(earlier_cycles_.share());
    data.totals = earlier_totals_;
  }
  rows.share(open_cycle_.share());
  copy_rows(accounts_.rows, rows);
  data.totals.add(accounts_.totals);
  if (later.empty() || trial_) {
    data.memory = accounting_.memory();
    return rows;
  }
  Accounting ahead = accounting_;
  Accounts more(row_keys_);
  for (const Batch& batch : later) {
    ahead.add(batch, more);
  }
  copy_rows(more.rows, rows);
  data.totals.add(more.totals);
  data.memory = ahead.memory();
  return rows;
}

std::vector<MemoryUse> LiveRows::memory_after(const std::vector<Batch>& later) const {
  Accounting ahead = accounting_;
  Accounts unused(row_keys_);
  for (const Batch& batch : later) {
    ahead.add(batch, unused);
  }
  return ahead.memory();
}

/// A program that keeps starting threads would otherwise keep rows for each.
void LiveRows::retire_exited_threads() {
  const auto heir = std::make_shared<const ThreadInfo>(ThreadInfo{.name = "exited threads"});
  std::ranges::sort(exited_threads_);
  for (CallId index = 0; index < accounts_.rows.rows().size(); ++index) {
    std::shared_ptr<const ThreadInfo>& thread = accounts_.rows[index].entry.thread;
    thread = std::ranges::binary_search(exited_threads_, thread) ? heir : thread;
  }
  move_rows(accounts_.rows, open_cycle_.edit());
  exited_threads_.clear();
}

}  // namespace stepscope::detail
