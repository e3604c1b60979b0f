#include "capture/recorder/key_table.h"

#include <functional>
#include <string_view>
#include <utility>

namespace stepscope::detail {

KeyTable::Found KeyTable::find_new(KeyWords& key, KeyContext context) {
  using Pool = KeyRegistry::Pool;
  const std::uint64_t name_hash = std::hash<std::string_view>{}(key.name());
  const RangeKind kind = context.kind;
  const Pool span_pool = kind == RangeKind::step ? Pool::fixed : Pool::spans;
  KeyEntry* entry = find_or_add(key.words(), kind <= RangeKind::user ? Pool::rows : span_pool);

  context.overflow = true;
  context.phase = 0;
  if (entry == nullptr && kind == RangeKind::op) {
    // Keeping the name keeps the ungrouped table exact however many shapes there are.
    key.drop_inputs();
    key.set_context(context);
    entry = find_or_add(key.words(), Pool::op_names);
  }
  if (entry == nullptr) {
    key.reset(kOverflowName);
    key.set_context(context);
    entry = find_or_add(key.words(), Pool::fixed);
  }
  return {.entry = entry, .name_hash = name_hash};
}

KeyEntry* KeyTable::find_or_add(Words words, KeyRegistry::Pool pool) {
  if (KeyEntry* known = find_known(words)) {
    return known;
  }
  const InternedKey* interned = registry_->intern(words, pool);
  if (interned == nullptr) {
    return nullptr;
  }
  // At most a quarter full: a second probe is usually a mispredicted branch.
  if (4 * (entries_.size() + 1) > slots_.size()) {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    --shift_;
    for (const Slot& slot : old) {
      if (slot.entry != nullptr) {
        place(slot);
      }
    }
  }
  KeyEntry& entry = entries_.emplace_back(
      KeyEntry{.words = interned->words,
               .key = &interned->key,
               .name_hash = std::hash<std::string_view>{}(interned->key.name)});
  place({.hash = KeyWords::hash(words), .entry = &entry});
  return &entry;
}

void KeyTable::place(Slot slot) {
  std::size_t index = slot.hash >> shift_;
  while (slots_[index].entry != nullptr) {
    index = (index + 1) & (slots_.size() - 1);
  }
  slots_[index] = slot;
}

}  // namespace stepscope::detail
