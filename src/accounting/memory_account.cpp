#include "accounting/memory_account.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

namespace stepscope::detail {

MemoryAccount::MemoryAccount(const RunInfo& run)
    : sees_every_host_block_(run.source == Source::capture) {
  if (run.has_memory && run.source != Source::torch_trace) {
    ledgers_.try_emplace(-1);
  }
}

void MemoryAccount::add(const Batch& batch, std::span<const Key* const> makers) {
  catch_up(batch);
  const std::optional<BatchStep> step =
      batch.step && batch.step->is_marked ? batch.step : std::nullopt;
  for (std::size_t index = 0; index < makers.size(); ++index) {
    if (step && !open_step_ && batch.allocations[index].time_ns >= step->start_ns) {
      begin_step(step->number);
    }
    apply(batch.allocations[index], makers[index]);
  }
  if (step && !open_step_) {
    begin_step(step->number);
  }
  if (open_step_ && (!step || step->ends)) {
    open_step_.reset();
    for (MemoryLedger& ledger : std::views::values(ledgers_)) {
      ledger.end_step(step && step->counts);
    }
  }
}

void MemoryAccount::follow(const MemoryAccount& later) {
  for (const auto& [device, ledger] : later.ledgers_) {
    ledger_of(device).follow(ledger);
  }
}

std::vector<MemoryUse> MemoryAccount::uses() const {
  std::vector<MemoryUse> uses;
  for (const auto& [device, ledger] : ledgers_) {
    uses.push_back(ledger.use());
    uses.back().device = device < 0 ? std::nullopt : std::optional(device);
  }
  return uses;
}

void MemoryAccount::begin_step(std::int64_t step) {
  open_step_ = step;
  for (MemoryLedger& ledger : std::views::values(ledgers_)) {
    ledger.begin_step(step);
  }
}

/// A trace lacks what happened between the steps that it has, but its totals show the net effect.
void MemoryAccount::catch_up(const Batch& batch) {
  std::vector<std::int64_t> devices(sees_every_host_block_ ? 1 : 0, -1);
  for (const AllocationRecord& first : batch.allocations) {
    if (std::ranges::find(devices, first.device) != devices.end()) {
      continue;
    }
    devices.push_back(first.device);
    const bool has_totals = std::ranges::any_of(batch.allocations, [&](const auto& allocation) {
      return allocation.device == first.device && allocation.total_allocated > 0;
    });
    MemoryLedger& ledger = ledger_of(first.device);
    if (const std::int64_t before = first.total_allocated - first.bytes;
        has_totals && before >= 0) {
      ledger.correct_total(before, before != ledger.live_bytes());
    }
  }
}

void MemoryAccount::apply(AllocationRecord allocation, const Key* maker) {
  MemoryLedger& ledger = ledger_of(allocation.device);
  allocation.address = allocation.address != 0 ? allocation.address : make_up_address(allocation);
  if (allocation.bytes > 0) {
    ledger.allocate(allocation.address, allocation.bytes, maker);
  } else {
    ledger.free(allocation.address);
  }
  if (allocation.total_allocated > 0) {  // Early traces have no totals.
    ledger.correct_total(allocation.total_allocated, false);
  }
  if (maker != nullptr) {
    ledger.count(allocation.bytes);
    ledger.note_peak();
  }
}

MemoryLedger& MemoryAccount::ledger_of(std::int64_t device) {
  const auto [ledger, is_new] = ledgers_.try_emplace(device);
  if (is_new && open_step_) {
    ledger->second.begin_step(*open_step_);
  }
  return ledger->second;
}

/// Early traces have no addresses, so a free is matched with the latest block of its size.
std::int64_t MemoryAccount::make_up_address(const AllocationRecord& allocation) {
  std::vector<std::int64_t>& alive =
      made_up_addresses_[{allocation.device, std::abs(allocation.bytes)}];
  if (allocation.bytes > 0) {
    return alive.emplace_back(++last_made_up_);
  }
  const std::int64_t address = alive.empty() ? 0 : alive.back();
  alive.resize(std::max<std::size_t>(alive.size(), 1) - 1);
  return address;
}

}  // namespace stepscope::detail
