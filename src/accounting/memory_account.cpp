#include "accounting/memory_account.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "model/roles.h"

namespace stepscope::detail {
namespace {

/// A number that outlives an update is more often a sum of losses, or a norm, than state.
constexpr std::int64_t kLargestScalarBytes = 8;

/// Outside steps, and in a phase that the program has named itself, only the operator shows it.
bool makes_activations(const Key& maker, std::string_view phase) {
  return phase == name_of(Phase::forward) || !maker.layer.empty() || is_model_operator(maker.name);
}

std::int64_t total_before(const AllocationRecord& record) {
  return record.total_allocated - (record.is_note() ? 0 : record.bytes);
}

}  // namespace

MemoryAccount::MemoryAccount(const RunInfo& run)
    : sees_every_host_block_(run.source == Source::capture) {
  if (run.has_memory && run.source != Source::torch_trace) {
    ledgers_.try_emplace(-1);
  }
}

void MemoryAccount::add(const Batch& batch, std::span<const Key* const> makers,
                        std::span<const PhaseSpan> phases) {
  if (stopped_after_steps_) {
    return;
  }
  phases_ = phases;
  phase_ = phases.empty() ? "" : phases.front().name();
  std::span<const BackwardPasses::End> ends;
  if (!makers.empty() || passes_.has_open_pass()) {
    passes_.add(batch);
    ends = passes_.ends();
  }
  catch_up(batch);
  const std::optional<BatchStep> step =
      batch.step && batch.step->is_marked ? batch.step : std::nullopt;
  for (std::size_t index = 0; index < makers.size(); ++index) {
    const AllocationRecord& record = batch.allocations[index];
    for (; !ends.empty() && ends.front().time_ns <= record.time_ns; ends = ends.subspan(1)) {
      end_pass(ends.front().thread);
    }
    if (step && !open_step_ && record.time_ns >= step->start_ns) {
      begin_step(*step);
    }
    apply(record, makers[index]);
  }
  for (const BackwardPasses::End& end : ends) {
    end_pass(end.thread);
  }
  if (step && !open_step_) {
    begin_step(*step);
  }
  if (!batch.step || batch.step->ends) {
    settle(optimizer_state_, MemoryKind::optimizer_state);
  }
  if (open_step_ && (!step || step->ends)) {
    open_step_.reset();
    settle(reserved_, MemoryKind::other, MemoryKind::activations);
    for (MemoryLedger& ledger : std::views::values(ledgers_)) {
      ledger.end_step(step && step->counts, instant_at(batch.time.end_ns));
    }
  }
  phases_ = {};
}

void MemoryAccount::follow(const MemoryAccount& later) {
  if (later.stopped_after_steps_) {
    stop(*later.stopped_after_steps_);
    return;
  }
  for (const auto& [device, ledger] : later.ledgers_) {
    ledger_of(device).follow(ledger);
  }
}

void MemoryAccount::stop(std::int64_t steps) {
  stopped_after_steps_ = steps;
  for (MemoryLedger& ledger : std::views::values(ledgers_)) {
    ledger.end_step(false, {});
    ledger.forget_blocks();
  }
}

std::vector<MemoryUse> MemoryAccount::uses() const {
  std::vector<MemoryUse> uses;
  for (const auto& [device, ledger] : ledgers_) {
    MemoryUse& use = uses.emplace_back(ledger.use());
    use.device = device < 0 ? std::nullopt : std::optional(device);
    use.covered_steps = stopped_after_steps_;
  }
  return uses;
}

/// A trace lacks what happened between the steps that it has, but its totals show the net effect.
void MemoryAccount::catch_up(const Batch& batch) {
  std::vector<std::int64_t> devices(sees_every_host_block_ ? 1 : 0, -1);
  for (const AllocationRecord& first : batch.allocations) {
    const bool lacks_total = first.is_note() && first.device >= 0;
    if (lacks_total || std::ranges::find(devices, first.device) != devices.end()) {
      continue;
    }
    devices.push_back(first.device);
    const bool has_totals = std::ranges::any_of(batch.allocations, [&](const auto& allocation) {
      return allocation.device == first.device && allocation.total_allocated > 0;
    });
    MemoryLedger& ledger = ledger_of(first.device);
    if (const std::int64_t before = total_before(first); has_totals && before >= 0) {
      ledger.correct_total(before, before != ledger.live_bytes());
    }
  }
}

void MemoryAccount::begin_step(const BatchStep& step) {
  open_step_ = step;
  const Instant start = instant_at(step.start_ns);
  first_phase_ = start.phase;
  for (MemoryLedger& ledger : std::views::values(ledgers_)) {
    ledger.begin_step(step.number, start);
  }
}

void MemoryAccount::apply(const AllocationRecord& record, const Key* maker) {
  MemoryLedger& ledger = ledger_of(record.device);
  if (record.is_note()) {
    if (const auto block = ledger.note(record); block && record.note == BlockNote::written) {
      optimizer_state_.push_back({.device = record.device, .block = *block});
    }
    return;
  }
  const Instant now = instant_at(record.time_ns);
  const std::int64_t address = record.address != 0 ? record.address : make_up_address(record);
  record.bytes > 0 ? allocate(record, address, maker, now.phase) : ledger.free(address);
  if (record.total_allocated > 0) {  // Early traces have no totals.
    ledger.correct_total(record.total_allocated, false);
  }
  if (maker != nullptr) {
    ledger.count(record.bytes, now);
  }
}

void MemoryAccount::allocate(const AllocationRecord& record, std::int64_t address, const Key* maker,
                             std::string_view phase) {
  MemoryHolder holder{.maker = maker};
  std::vector<Candidate>* candidates = nullptr;
  if (maker != nullptr) {
    holder.site = record.key.get();
    if (passes_.is_in_node(record.thread, record.time_ns)) {
      candidates = &gradients_[record.thread];
    } else if (phase == name_of(Phase::optimizer) && maker->layer.empty()) {
      candidates = record.bytes > kLargestScalarBytes ? &optimizer_state_ : nullptr;
    } else if (makes_activations(*maker, phase)) {
      holder.kind = MemoryKind::activations;
      candidates = open_step_ && maker->name == "aten::empty" ? &reserved_ : nullptr;
    }
  }
  const auto block = ledger_of(record.device).allocate(address, record.bytes, holder);
  // A step that never ends must not fill the memory. State is made in an optimizer's first update.
  constexpr std::size_t kMostCandidates = std::size_t{1} << 20U;
  if (candidates != nullptr && candidates->size() < kMostCandidates) {
    candidates->push_back({.device = record.device, .block = block});
  }
}

void MemoryAccount::end_pass(std::int64_t thread) {
  if (auto pass = gradients_.extract(thread)) {
    settle(pass.mapped(), MemoryKind::gradients);
  }
  settle(optimizer_state_, MemoryKind::optimizer_state);
}

void MemoryAccount::settle(std::vector<Candidate>& candidates, MemoryKind kind, MemoryKind from) {
  for (const Candidate& candidate : candidates) {
    ledger_of(candidate.device).infer_kind(candidate.block, from, kind);
  }
  candidates.clear();
}

MemoryLedger::Instant MemoryAccount::instant_at(std::int64_t time_ns) {
  const std::size_t count = phases_.size();
  while (phases_.size() > 1 && phases_.front().time.end_ns <= time_ns) {
    phases_ = phases_.subspan(1);
  }
  if (phases_.size() != count) {
    phase_ = phases_.front().name();
  }
  const bool is_in_step = count > 0 && phases_.front().time.start_ns <= time_ns;
  return {.time_ns = time_ns, .phase = is_in_step ? phase_ : std::string_view()};
}

MemoryLedger& MemoryAccount::ledger_of(std::int64_t device) {
  const auto [ledger, is_new] = ledgers_.try_emplace(device);
  if (is_new && open_step_) {
    ledger->second.begin_step(open_step_->number,
                              {.time_ns = open_step_->start_ns, .phase = first_phase_});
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
