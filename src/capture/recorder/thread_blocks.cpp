// The part of `ThreadRecorder` that follows blocks of memory.

#include "capture/recorder/thread_recorder.h"

namespace stepscope::detail {

void ThreadRecorder::add_block(std::int64_t address, std::int64_t bytes, const BlockTime& now) {
  const std::scoped_lock lock(lock_);
  if (!results_) {
    return;
  }
  const bool is_recorded = accepting_ || accepts(RangeKind::op);
  const Key* maker = is_recorded ? charge_block(bytes) : nullptr;
  const std::scoped_lock ledger_lock(commons_->memory_lock);
  commons_->memory.allocate(address, bytes, maker);
  if (is_recorded) {
    note_block(address, bytes, now);
  }
}

void ThreadRecorder::free_block(std::int64_t address, std::int64_t bytes, const BlockTime& now) {
  const std::scoped_lock lock(lock_);
  if (!results_) {
    return;
  }
  const std::scoped_lock ledger_lock(commons_->memory_lock);
  if (const std::int64_t known = commons_->memory.free(address); known != 0) {
    bytes = known;
  }
  if (bytes != 0 && (accepting_ || accepts(RangeKind::op))) {
    charge_block(-bytes);
    note_block(address, -bytes, now);
  }
}

const Key* ThreadRecorder::charge_block(std::int64_t bytes) {
  if (const Key* maker = stack_.add_allocation(bytes)) {
    return maker;
  }
  const KeyContext context{.in_validation = in_validation_, .top_level = true};
  const KeyTable::Slot& unowned = *results_->table().label(kMemoryName, context);
  results_->add_sample(results_->trial(), *unowned.statistics, 0, 0);
  results_->add_bytes(results_->trial(), *unowned.statistics, figures_of_block(bytes));
  return unowned.key;
}

/// Under the ledger's lock, so that times and totals are in one order.
void ThreadRecorder::note_block(std::int64_t address, std::int64_t bytes, const BlockTime& now) {
  MemoryLedger& ledger = commons_->memory;
  ledger.count(bytes);
  ledger.note_peak();
  if (results_->keeps_events()) {
    results_->add_allocation({.time_ns = now(),
                              .thread = thread_id_,
                              .bytes = bytes,
                              .address = address,
                              .total_allocated = ledger.live_bytes()});
  }
}

}  // namespace stepscope::detail
