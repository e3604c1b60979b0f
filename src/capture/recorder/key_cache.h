#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "capture/recorder/call_facts.h"
#include "capture/recorder/key_registry.h"
#include "model/key_words.h"

namespace stepscope::detail {

/// The keys that one thread has met, by their hashes, open-addressed.
class KeyCache {
 public:
  /// All that an operator needs, so that finding its key touches one cache line.
  struct alignas(32) Slot {
    std::uint64_t hash = 0;
    const Key* key = nullptr;
    std::uint32_t next_index = 0;  ///< Of the slot that was wanted after this one, last time.
    bool has_work = false;
    bool can_own = false;  ///< A user's range that calls may be credited to.
    bool is_async = false;
  };

  explicit KeyCache(KeyRegistry& registry) : registry_(&registry) {}

  /// Null for a key that this thread has not met. A slot is valid until the next `add`. Steps
  /// repeat their operators in order, so the likely next slot is fetched too.
  [[nodiscard]] const Slot* find(std::uint64_t hash) {
    const auto index = static_cast<std::uint32_t>(index_for(hash));
    const Slot& slot = slots_[index];
    slots_[std::exchange(last_index_, index)].next_index = index;
    __builtin_prefetch(&slots_[slot.next_index], 1);
    return slot.hash == hash ? &slot : nullptr;
  }

  /// Where to spell out a key before `add`.
  KeyWords& start_key(std::string_view name, KeyContext context) {
    words_.reset(name, context);
    return words_;
  }
  const Slot& add(std::uint64_t hash, std::shared_ptr<const LazyCallSite> site = nullptr);
  /// Finds or adds the frame that stands for the calling thread's stack.
  const Slot& call_site(const CallFacts& facts) {
    const std::uint64_t hash = facts.stack_hash() | (std::uint64_t{1} << 63U);
    const Slot* known = find(hash);
    return known != nullptr ? *known : add_call_site(hash, facts);
  }
  /// Finds or adds a key that has no inputs.
  const Slot& label(std::string_view name, KeyContext context);

  /// The bytes of the keys that were added since the last call, and that the registry may free.
  std::size_t take_new_bytes() { return std::exchange(new_bytes_, 0); }
  /// Empties the cache, and adds the keys that it held to `keys`.
  void move_to(std::vector<HeldKey>& keys);

 private:
  static constexpr std::size_t kFirstSlots = 64;

  [[gnu::cold]] const Slot& add_call_site(std::uint64_t hash, const CallFacts& facts);

  /// The slot that has `hash`, or the empty one where it would go.
  [[nodiscard]] std::size_t index_for(std::uint64_t hash) const {
    std::size_t index = hash & mask_;
    while (slots_[index].hash != hash && slots_[index].hash != 0) [[unlikely]] {
      index = (index + 1) & mask_;
    }
    return index;
  }

  std::size_t mask_ = kFirstSlots - 1;
  std::uint32_t last_index_ = 0;
  std::vector<Slot> slots_ = std::vector<Slot>(kFirstSlots);
  KeyRegistry* registry_;
  KeyWords words_;
  std::vector<HeldKey> keys_;
  std::size_t new_bytes_ = 0;
};

}  // namespace stepscope::detail
