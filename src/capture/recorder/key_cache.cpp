#include "capture/recorder/key_cache.h"

#include <algorithm>
#include <iterator>

#include "model/key_hasher.h"

namespace stepscope::detail {

const KeyCache::Slot& KeyCache::add(std::uint64_t hash, std::shared_ptr<const LazyCallSite> site) {
  // At most a quarter full: a second probe is usually a mispredicted branch.
  constexpr std::size_t kSlotsForAKey = 4;
  const Key& key = *keys_.emplace_back(registry_->intern(words_.words(), std::move(site)));
  // Its row, and the row's key, are made only after a cut, which would be too late to ask for one.
  registry_->growth().add((2 * kSlotsForAKey * sizeof(Slot)) + kRowBytes + bytes_of(key));
  new_bytes_ += key.self.expired() ? 0 : bytes_of(key);
  if (kSlotsForAKey * keys_.size() > slots_.size()) {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    mask_ = slots_.size() - 1;
    for (const Slot& slot : old) {
      if (slot.hash != 0) {
        slots_[index_for(slot.hash)] = slot;
      }
    }
  }
  return slots_[index_for(hash)] = {
             .hash = hash,
             .key = &key,
             .has_work = key.work.has_value(),
             .can_own = key.kind == RangeKind::user && key.ranges.size() + 1 < kDeepestRanges,
             // LibTorch does not flag all of these, but none has self time or children.
             .is_async = is_operator_or_user_range(key.kind) && names_collective(key.name)};
}

const KeyCache::Slot& KeyCache::label(std::string_view name, KeyContext context) {
  const std::uint64_t hash = KeyHasher(name).finish(context);
  if (const Slot* known = find(hash)) {
    return *known;
  }
  words_.reset(name, context);
  return add(hash);
}

const KeyCache::Slot& KeyCache::add_call_site(std::uint64_t hash, const CallFacts& facts) {
  words_.reset(std::to_string(hash), {.kind = RangeKind::frame});
  return add(hash, facts.site());
}

void KeyCache::move_to(std::vector<HeldKey>& keys) {
  std::ranges::move(std::exchange(keys_, {}), std::back_inserter(keys));
  slots_ = std::vector<Slot>(kFirstSlots);
  mask_ = kFirstSlots - 1;
  last_index_ = 0;
}

}  // namespace stepscope::detail
