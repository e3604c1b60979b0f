#include "accounting/memory_holdings.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>

namespace stepscope::detail {
namespace {

constexpr const char* kUnknownMaker = "(made while not recording)";

std::string layer_of(const MemoryHolder& holder) {
  const Key* key = holder.owner != nullptr ? holder.owner : holder.maker;
  return key != nullptr ? key->layer : std::string();
}

HeldMemory held_by(const MemoryHolder& holder) {
  HeldMemory held{.op = kUnknownMaker, .layer = layer_of(holder), .kind = holder.kind};
  if (const Key* maker = holder.maker) {
    held.op = maker->name == kMemoryName ? "(outside any operator)" : maker->name;
    held.input_shapes = maker->input_shapes();
  }
  return held;
}

/// Adds up equal rows, and puts the largest first. With `joins_kinds`, an operator's blocks are one
/// row, of the kind that has the most.
std::vector<HeldMemory> added_up(std::vector<HeldMemory> parts, bool joins_kinds) {
  const auto identity = [joins_kinds](const HeldMemory& row) {
    const bool is_joined = joins_kinds && row.op != kUnknownMaker;
    return std::pair(std::tie(row.op, row.input_shapes, row.layer),
                     is_joined ? MemoryKind::other : row.kind);
  };
  std::ranges::sort(parts, {}, [&](const HeldMemory& row) {
    return std::tuple(identity(row), -row.bytes, row.kind);
  });
  std::vector<HeldMemory> rows;
  for (HeldMemory& part : parts) {
    if (rows.empty() || identity(rows.back()) != identity(part)) {
      rows.push_back(std::move(part));
    } else {
      rows.back().bytes += part.bytes;
      rows.back().blocks += part.blocks;
    }
  }
  std::ranges::stable_sort(rows, std::greater{}, &HeldMemory::bytes);
  return rows;
}

void add_line(const MemoryHolder& holder, const MemoryByKind& bytes, MemoryUse& use) {
  const Key* caller = holder.maker != nullptr ? holder.maker->caller : nullptr;
  const Key* frame = holder.site != nullptr ? holder.site : caller;
  if (frame != nullptr && frame->site) {
    use.by_site.push_back({bytes, frame->site});
  } else if (const auto line = caller != nullptr ? holder.maker->location() : std::nullopt) {
    use.by_line.push_back({bytes, *line});
  }
}

}  // namespace

void MemoryHoldings::change(const MemoryHolder& holder, Amount by, MemorySerial since) {
  const auto known = holdings_.find(holder);
  Holding& holding = known != holdings_.end() ? known->second : add_holding(holder);
  const auto add_to = [&](Amount& amount) {
    amount.bytes += by.bytes;
    amount.blocks += by.blocks;
  };
  for (std::size_t index = 0; index < kMoments; ++index) {
    Saved& saved = holding.saved[index];
    if (saved.moment != moments_[index]) {
      saved = {.amount = holding.now, .moment = moments_[index]};
    }
    if (since < moments_[index]) {
      add_to(saved.amount);
    }
  }
  add_to(holding.now);
  for (std::size_t place = holding.layer; place != kNoLayer; place = layers_[place].outer) {
    LayerMemory& layer = layers_[place].memory;
    layer.live_bytes += by.bytes;
    layer.peak_bytes = std::max(layer.peak_bytes, layer.live_bytes);
  }
}

std::vector<HeldMemory> MemoryHoldings::alive_at(Moment moment) const {
  std::vector<HeldMemory> parts;
  for (const auto& [holder, holding] : holdings_) {
    if (const Amount amount = amount_at(holding, moment); amount.bytes > 0) {
      HeldMemory& part = parts.emplace_back(held_by(holder));
      part.bytes = amount.bytes;
      part.blocks = amount.blocks;
    }
  }
  std::vector<HeldMemory> rows = added_up(std::move(parts), false);
  if (rows.size() > kMostMemoryRows) {
    std::vector<HeldMemory> rest;
    for (; rows.size() + kMemoryKinds.size() > kMostMemoryRows; rows.pop_back()) {
      const HeldMemory& row = rows.back();
      rest.push_back(
          {.op = "(other operators)", .bytes = row.bytes, .blocks = row.blocks, .kind = row.kind});
    }
    std::ranges::move(added_up(std::move(rest), false), std::back_inserter(rows));
  }
  return rows;
}

void MemoryHoldings::describe(MemoryUse& use) const {
  use.alive_at_peak = added_up(alive_at(Moment::peak), true);
  for (const auto& [holder, holding] : holdings_) {
    MemoryByKind bytes;
    bytes[holder.kind] = amount_at(holding, Moment::peak).bytes;
    if (bytes.total() <= 0) {
      continue;
    }
    use.at_peak += bytes;
    if (std::string layer = layer_of(holder); !layer.empty()) {
      use.by_layer.push_back({bytes, std::move(layer)});
    }
    add_line(holder, bytes, use);
  }
  use.by_layer = largest_memory_rows(use.by_layer, &MemoryOfLayer::layer);
  for (const auto& [name, place] : layer_places_) {
    use.layers[name] = layers_[place].memory;
  }
}

MemoryHoldings::Holding& MemoryHoldings::add_holding(const MemoryHolder& holder) {
  constexpr std::size_t kSpareHoldings = 8192;
  const auto held = [](const Key* key) { return key != nullptr ? hold(*key) : nullptr; };
  // First, since an idle holding may be the last to hold one of these keys.
  Holding holding{.keys = {held(holder.maker), held(holder.site), held(holder.owner)}};
  if (holdings_.size() >= (2 * holdings_in_use_) + kSpareHoldings) {
    remove_idle_holdings();
  }
  if (const Key* key = holder.maker; key != nullptr && !key->layer.empty()) {
    for (std::size_t end = 0, depth = 0; end != std::string::npos && depth < kDeepestLayers;
         ++depth) {
      end = key->layer.find('.', end + 1);
      const auto [place, is_new] =
          layer_places_.try_emplace(key->layer.substr(0, end), layers_.size());
      if (is_new) {
        layers_.push_back({.outer = holding.layer});
      }
      holding.layer = place->second;
    }
  }
  return holdings_[holder] = std::move(holding);
}

/// A run of ever-new shapes has ever-new holders, but few hold memory now or did at a moment.
void MemoryHoldings::remove_idle_holdings() {
  std::erase_if(holdings_, [this](const auto& entry) {
    const Holding& holding = entry.second;
    return holding.now.bytes == 0 && amount_at(holding, Moment::peak).bytes == 0 &&
           amount_at(holding, Moment::refusal).bytes == 0;
  });
  holdings_in_use_ = holdings_.size();
}

MemoryHoldings::Amount MemoryHoldings::amount_at(const Holding& holding, Moment moment) const {
  const Saved& saved = holding.saved[index_of(moment)];
  return saved.moment == serial_of(moment) ? saved.amount : holding.now;
}

}  // namespace stepscope::detail
