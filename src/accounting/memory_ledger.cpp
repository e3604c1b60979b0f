#include "accounting/memory_ledger.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <utility>

namespace stepscope::detail {

MemoryLedger::BlockId MemoryLedger::allocate(std::int64_t address, std::int64_t bytes,
                                             const MemoryHolder& holder) {
  const Block freed_unseen =
      std::exchange(blocks_[address], {.bytes = bytes, .holder = holder, .serial = ++serial_});
  release(freed_unseen);
  change(holder, {.bytes = bytes, .blocks = 1});
  return {.address = address, .serial = serial_};
}

void MemoryLedger::free(std::int64_t address) {
  if (const auto block = blocks_.extract(address)) {
    release(block->second);
  }
}

std::optional<MemoryLedger::BlockId> MemoryLedger::note(const AllocationRecord& note) {
  if (note.note == BlockNote::refused) {
    holdings_.mark(Moment::refusal, ++serial_);
    refusal_ = {.asked_bytes = note.bytes,
                .was_recording = note.thread != AllocationRecord::kNotRecorded};
    return std::nullopt;
  }
  const auto known = blocks_.find(note.address);
  if (note.note == BlockNote::gone) {
    if (known != blocks_.end() && known->second.is_adopted) {
      free(note.address);
    }
    return std::nullopt;
  }
  if (known == blocks_.end() && note.bytes <= 0) {
    return std::nullopt;
  }
  Block& block = known != blocks_.end() ? known->second : adopt(note);
  const std::optional<MemoryKind> kind = kind_in(note.note);
  if (kind || (!block.is_noted && block.holder.kind != MemoryKind::gradients)) {
    MemoryHolder holder = block.holder;
    holder.kind = kind.value_or(holder.kind);
    holder.owner = note.key ? note.key.get() : holder.owner;
    hand_over(block, holder);
    block.is_noted = kind.has_value();
  }
  return BlockId{.address = note.address, .serial = block.serial};
}

void MemoryLedger::infer_kind(BlockId id, MemoryKind from, MemoryKind to) {
  if (const auto found = blocks_.find(id.address); found != blocks_.end()) {
    if (Block& block = found->second;
        block.serial == id.serial && !block.is_noted && block.holder.kind == from) {
      MemoryHolder holder = block.holder;
      holder.kind = to;
      hand_over(block, holder);
    }
  }
}

void MemoryLedger::correct_total(std::int64_t live_bytes, bool lost_track) {
  if (lost_track) {
    for (const auto& [address, block] : std::exchange(blocks_, {})) {
      release(block);
    }
  }
  if (const std::int64_t more = live_bytes - live_.total(); more != 0) {
    change({}, {.bytes = more});
    unknown_bytes_ += more;
    unknown_since_ = more > 0 ? ++serial_ : unknown_since_;
  }
}

void MemoryLedger::follow(const MemoryLedger& later) {
  for (const auto& [address, block] : decltype(blocks_)(blocks_)) {
    if (const auto now = later.blocks_.find(address);
        now == later.blocks_.end() || now->second.serial != block.serial) {
      free(address);
    }
  }
  for (const auto& [address, block] : later.blocks_) {
    if (!blocks_.contains(address)) {
      allocate(address, block.bytes, {});
    }
    Block& own = blocks_[address];
    own.is_adopted = block.is_adopted;
    if (block.is_noted) {
      own.is_noted = true;
      hand_over(own, {.maker = own.holder.maker,
                      .site = own.holder.site,
                      .owner = block.holder.owner,
                      .kind = block.holder.kind});
    }
  }
}

void MemoryLedger::begin_step(std::int64_t step, Instant start) {
  step_ = {.figures = {.step = step}, .start_ns = start.time_ns};
  count(0, start);
}

void MemoryLedger::count(std::int64_t bytes, Instant now) {
  note_peak();
  if (step_) {
    StepMemory& figures = step_->figures;
    (bytes > 0 ? figures.allocated_bytes : figures.freed_bytes) += std::abs(bytes);
    figures.net_bytes += bytes;
    step_->curve.add(now.time_ns - step_->start_ns, serial_, live_, now.phase);
  }
}

void MemoryLedger::end_step(bool counts, Instant end) {
  if (step_ && counts) {
    auto& step = *step_;
    note_peak();
    step.figures.live_bytes = live_.total();
    steps_.push_back(step.figures);
    if (steps_.size() > kMemoryStepsKept) {
      steps_.pop_front();
    }
    if (step.has_peak) {
      step.curve.end_with({.time_ns = end.time_ns - step.start_ns,
                           .serial = serial_,
                           .bytes = live_,
                           .phase = std::string(end.phase)});
      peak_step_ = std::move(step_);
    }
  }
  step_.reset();
}

MemoryUse MemoryLedger::use() const {
  MemoryUse use;
  use.peak_bytes = peak_bytes_;
  if (const auto& step = step_ && step_->has_peak ? step_ : peak_step_; step && peak_bytes_ > 0) {
    use.peak_step = step->figures.step;
    use.over_step = {.step = step->figures.step, .points = step->curve.points()};
  }
  use.steps.assign(steps_.begin(), steps_.end());
  holdings_.describe(use);
  // A damaged trace's totals may be lower than its blocks add up to.
  use.at_peak.other += peak_bytes_ - use.at_peak.total();
  use.at_refusal = refusal_;
  if (use.at_refusal) {
    use.at_refusal->alive = holdings_.alive_at(Moment::refusal);
  }
  return use;
}

/// Begins to count a block whose allocation was not seen.
MemoryLedger::Block& MemoryLedger::adopt(const AllocationRecord& note) {
  Block block{.bytes = note.bytes, .is_adopted = true};
  if (unknown_bytes_ >= note.bytes) {  // The totals have counted it already.
    unknown_bytes_ -= note.bytes;
    block.serial = unknown_since_;
    change({}, {.blocks = 1}, block.serial);
  } else if (note.is_older || steps_.empty()) {
    // A model is found at its first call, and an optimizer at its first update. Their tensors were
    // there all along, so every figure so far lacks them.
    change({}, {.bytes = note.bytes, .blocks = 1}, 0);
    peak_bytes_ += holdings_.serial_of(Moment::peak) != 0 ? note.bytes : 0;
    for (StepMemory& step : steps_) {
      step.peak_bytes += note.bytes;
      step.live_bytes += note.bytes;
    }
    if (step_) {
      step_->figures.peak_bytes += note.bytes;
    }
  } else {
    block.serial = ++serial_;
    change({}, {.bytes = note.bytes, .blocks = 1});
  }
  return blocks_[note.address] = block;
}

void MemoryLedger::hand_over(Block& block, const MemoryHolder& holder) {
  if (holder != block.holder) {
    change(block.holder, {.bytes = -block.bytes, .blocks = -1}, block.serial);
    change(block.holder = holder, {.bytes = block.bytes, .blocks = 1}, block.serial);
  }
}

void MemoryLedger::release(const Block& block) {
  if (block.bytes != 0) {
    change(block.holder, {.bytes = -block.bytes, .blocks = -1});
  }
}

void MemoryLedger::change(const MemoryHolder& holder, MemoryHoldings::Amount by,
                          MemorySerial since) {
  holdings_.change(holder, by, since);
  live_[holder.kind] += by.bytes;
  if (since != kFromNow) {
    for (std::optional<OpenStep>* step : {&step_, &peak_step_}) {
      if (*step) {
        (*step)->curve.correct(since, holder.kind, by.bytes);
      }
    }
  }
}

void MemoryLedger::note_peak() {
  const std::int64_t live_bytes = live_.total();
  if (step_) {
    step_->figures.peak_bytes = std::max(step_->figures.peak_bytes, live_bytes);
  }
  if (live_bytes > peak_bytes_ || holdings_.serial_of(Moment::peak) == 0) {
    peak_bytes_ = live_bytes;
    holdings_.mark(Moment::peak, ++serial_);
    peak_step_.reset();
    if (step_) {
      step_->has_peak = true;
    }
  }
}

}  // namespace stepscope::detail
