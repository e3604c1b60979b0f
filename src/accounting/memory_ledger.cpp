#include "accounting/memory_ledger.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <tuple>
#include <utility>

namespace stepscope::detail {
namespace {

HeldMemory held_by(const Key& maker) {
  return {.op = maker.name == kMemoryName ? "(outside any operator)" : maker.name,
          .input_shapes = maker.input_shapes(),
          .layer = maker.layer};
}

/// Largest first, with the smallest in one row.
std::vector<HeldMemory> in_order(std::vector<HeldMemory> makers) {
  const auto identity = [](const HeldMemory& row) {
    return std::tie(row.op, row.input_shapes, row.layer);
  };
  std::ranges::sort(makers, {}, identity);
  std::vector<HeldMemory> rows;
  for (HeldMemory& maker : makers) {
    if (rows.empty() || identity(rows.back()) != identity(maker)) {
      rows.push_back(std::move(maker));
    } else {
      rows.back().bytes += maker.bytes;
      rows.back().blocks += maker.blocks;
    }
  }
  std::ranges::stable_sort(rows, std::greater{}, &HeldMemory::bytes);
  constexpr std::size_t kMostRows = 200;
  if (rows.size() > kMostRows) {
    HeldMemory rest{.op = "(other operators)"};
    for (; rows.size() >= kMostRows; rows.pop_back()) {
      rest.bytes += rows.back().bytes;
      rest.blocks += rows.back().blocks;
    }
    rows.push_back(std::move(rest));
  }
  return rows;
}

}  // namespace

void MemoryLedger::allocate(std::int64_t address, std::int64_t bytes, const Key* maker) {
  const Block freed_unseen = std::exchange(blocks_[address], {.bytes = bytes, .maker = maker});
  release(freed_unseen);
  change(maker_for(maker), {.bytes = bytes, .blocks = 1});
}

void MemoryLedger::free(std::int64_t address) {
  if (const auto block = blocks_.extract(address)) {
    release(block->second);
  }
}

void MemoryLedger::correct_total(std::int64_t live_bytes, bool lost_track) {
  if (lost_track) {
    for (const auto& [address, block] : std::exchange(blocks_, {})) {
      release(block);
    }
  }
  if (live_bytes != live_bytes_) {
    change(maker_for(nullptr), {.bytes = live_bytes - live_bytes_});
  }
}

void MemoryLedger::follow(const MemoryLedger& later) {
  for (const auto& [address, block] : decltype(blocks_)(blocks_)) {
    if (const auto now = later.blocks_.find(address);
        now == later.blocks_.end() || now->second != block) {
      free(address);
    }
  }
  for (const auto& [address, block] : later.blocks_) {
    if (!blocks_.contains(address)) {
      allocate(address, block.bytes, nullptr);
    }
  }
}

void MemoryLedger::note_peak() {
  if (step_) {
    step_->peak_bytes = std::max(step_->peak_bytes, live_bytes_);
  }
  if (live_bytes_ > peak_bytes_) {
    peak_bytes_ = live_bytes_;
    peak_step_ = step_ ? std::optional(step_->step) : std::nullopt;
    ++peak_number_;
  }
}

void MemoryLedger::begin_step(std::int64_t step) {
  step_ = {.step = step};
  note_peak();
}

void MemoryLedger::count(std::int64_t bytes) {
  if (step_) {
    (bytes > 0 ? step_->allocated_bytes : step_->freed_bytes) += std::abs(bytes);
    step_->net_bytes += bytes;
  }
}

void MemoryLedger::end_step(bool counts) {
  if (step_ && counts) {
    step_->live_bytes = live_bytes_;
    steps_.push_back(*step_);
    if (steps_.size() > kMemoryStepsKept) {
      steps_.pop_front();
    }
  } else if (step_ && peak_step_ == step_->step) {
    peak_step_.reset();
  }
  step_.reset();
}

MemoryUse MemoryLedger::use() const {
  MemoryUse use;
  use.peak_bytes = peak_bytes_;
  use.peak_step = peak_step_;
  use.steps.assign(steps_.begin(), steps_.end());
  std::vector<HeldMemory> held;
  for (const Maker& maker : std::views::values(makers_)) {
    const Holding holding = held_at_peak(maker);
    if (holding.bytes > 0) {
      HeldMemory& row =
          held.emplace_back(maker.key != nullptr ? held_by(*maker.key)
                                                 : HeldMemory{.op = "(made while not recording)"});
      row.bytes = holding.bytes;
      row.blocks = holding.blocks;
    }
  }
  use.alive_at_peak = in_order(std::move(held));
  for (const auto& [name, place] : layer_places_) {
    use.layers[name] = layers_[place].memory;
  }
  return use;
}

MemoryLedger::Maker& MemoryLedger::maker_for(const Key* key) {
  const auto maker = makers_.find(key);
  return maker != makers_.end() ? maker->second : add_maker(key);
}

MemoryLedger::Maker& MemoryLedger::add_maker(const Key* key) {
  constexpr std::size_t kSpareMakers = 8192;
  if (makers_.size() >= (2 * makers_in_use_) + kSpareMakers) {
    remove_idle_makers();
  }
  Maker& maker = makers_[key] = {.key = key != nullptr ? hold(*key) : nullptr};
  if (key != nullptr && !key->layer.empty()) {
    for (std::size_t end = 0, depth = 0; end != std::string::npos && depth < kDeepestLayers;
         ++depth) {
      end = key->layer.find('.', end + 1);
      const auto [place, is_new] =
          layer_places_.try_emplace(key->layer.substr(0, end), layers_.size());
      if (is_new) {
        layers_.push_back({.outer = maker.layer});
      }
      maker.layer = place->second;
    }
  }
  return maker;
}

/// A run of ever-new shapes has ever-new makers, but few hold memory now or did at the peak.
void MemoryLedger::remove_idle_makers() {
  std::erase_if(makers_, [this](const auto& entry) {
    const Maker& maker = entry.second;
    return maker.key && maker.now.blocks == 0 && held_at_peak(maker).blocks == 0;
  });
  makers_in_use_ = makers_.size();
}

MemoryLedger::Holding MemoryLedger::held_at_peak(const Maker& maker) const {
  return maker.saved_for_peak == peak_number_ ? maker.at_peak : maker.now;
}

void MemoryLedger::release(Block block) {
  if (block.bytes != 0) {
    change(maker_for(block.maker), {.bytes = -block.bytes, .blocks = -1});
  }
}

void MemoryLedger::change(Maker& maker, Holding by) {
  if (std::exchange(maker.saved_for_peak, peak_number_) != peak_number_) {
    maker.at_peak = maker.now;
  }
  maker.now.bytes += by.bytes;
  maker.now.blocks += by.blocks;
  live_bytes_ += by.bytes;
  for (std::size_t place = maker.layer; place != kNoLayer; place = layers_[place].outer) {
    LayerMemory& layer = layers_[place].memory;
    layer.live_bytes += by.bytes;
    layer.peak_bytes = std::max(layer.peak_bytes, layer.live_bytes);
  }
}

}  // namespace stepscope::detail
