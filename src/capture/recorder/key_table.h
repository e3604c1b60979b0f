#pragma once

#include <cstdint>
#include <cstring>
#include <deque>
#include <vector>

#include "capture/recorder/key_registry.h"
#include "capture/recorder/key_words.h"
#include "profile/statistics.h"

namespace stepscope::detail {

struct KeyEntry {
  Words words;
  const Key* key = nullptr;
  std::uint64_t name_hash = 0;
  Statistics statistics{};
};

/// One thread's statistics by key, open-addressed. Entries never move.
class KeyTable {
 public:
  struct Found {
    KeyEntry* entry;
    std::uint64_t name_hash;  ///< Of the true name, even if the entry is the overflow row.
  };

  explicit KeyTable(KeyRegistry& registry) : registry_(&registry) {}

  /// Adds the key if it is new. Past the cap it falls back to a coarser one, and spoils `key`.
  Found find(KeyWords& key, KeyContext context) {
    key.set_context(context);
    if (KeyEntry* entry = find_known(key.words())) [[likely]] {
      return {.entry = entry, .name_hash = entry->name_hash};
    }
    return find_new(key, context);
  }

  [[nodiscard]] const std::deque<KeyEntry>& entries() const { return entries_; }

 private:
  static constexpr unsigned kFirstSlotBits = 6;

  struct Slot {
    std::uint64_t hash = 0;
    KeyEntry* entry = nullptr;
  };

  [[nodiscard]] KeyEntry* find_known(Words words) const {
    const std::uint64_t hash = KeyWords::hash(words);
    for (std::size_t index = hash >> shift_;; index = (index + 1) & (slots_.size() - 1)) {
      const Slot& slot = slots_[index];
      if (slot.entry == nullptr ||
          (slot.hash == hash && slot.entry->words.size() == words.size() &&
           std::memcmp(slot.entry->words.data(), words.data(), words.size_bytes()) == 0)) {
        return slot.entry;
      }
    }
  }

  Found find_new(KeyWords& key, KeyContext context);
  KeyEntry* find_or_add(Words words, KeyRegistry::Pool pool);
  void place(Slot slot);

  KeyRegistry* registry_;
  std::vector<Slot> slots_{std::size_t{1} << kFirstSlotBits};
  unsigned shift_ = 64 - kFirstSlotBits;
  std::deque<KeyEntry> entries_;
};

}  // namespace stepscope::detail
