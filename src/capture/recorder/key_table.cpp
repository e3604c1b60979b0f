#include "capture/recorder/key_table.h"

#include <utility>

#include "capture/recorder/key_hasher.h"

namespace stepscope::detail {

const KeyTable::Slot* KeyTable::add(std::uint64_t hash, std::string_view name, KeyContext context) {
  // The rules for special names are here, where only keys that are never found pay for them.
  if (context.kind <= RangeKind::user && is_hidden(name)) {
    return nullptr;
  }
  if (context.kind <= RangeKind::user && name.starts_with(kStepPrefix)) {
    return label(kStepName, context);  // torch's own steps share one row, as in its tables.
  }
  return add_words(hash);
}

const KeyTable::Slot* KeyTable::label(std::string_view name, KeyContext context) {
  const std::uint64_t hash = KeyHasher(name).finish(context);
  if (const Slot* known = find(hash)) {
    return known;
  }
  words_.reset(name, context);
  return add_words(hash);
}

KeyTable::Row& KeyTable::add_row(HeldKey key) {
  return rows_.emplace_back(
      Row{.key = std::move(key), .added_at = registry_->growth().add(kRowBytes)});
}

const KeyTable::Slot* KeyTable::add_words(std::uint64_t hash) {
  Row& row = add_row(registry_->intern(words_.words()));
  const Key* key = row.key.get();
  // At most a quarter full: a second probe is usually a mispredicted branch.
  if (4 * rows_.size() > slots_.size()) {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    mask_ = slots_.size() - 1;
    for (const Slot& slot : old) {
      if (slot.hash != 0) {
        slots_[index_for(slot.hash)] = slot;
      }
    }
  }
  Slot& slot = slots_[index_for(hash)];
  slot = {.hash = hash,
          .key = key,
          .statistics = &row.statistics,
          .has_work = key->work.has_value(),
          .can_own = key->kind == RangeKind::user && key->ranges.size() + 1 < kDeepestRanges};
  return &slot;
}

}  // namespace stepscope::detail
