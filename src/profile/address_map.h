#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace stepscope::detail {

/// An open-addressed map for lookups at every allocation, where `std::unordered_map` would divide,
/// and allocate a node.
template <class Value>
class AddressMap {
 public:
  /// Adds a default value if there is none. The reference lasts until the next change.
  Value& operator[](std::int64_t address) {
    if (2 * size_ >= slots_.size()) [[unlikely]] {
      grow();
    }
    Slot& slot = slots_[index_for(address)];
    if (!slot.used) {
      slot = {.address = address, .used = true};
      ++size_;
    }
    return slot.value;
  }

  std::optional<Value> take(std::int64_t address) {
    std::size_t hole = index_for(address);
    if (!slots_[hole].used) {
      return std::nullopt;
    }
    const Value value = slots_[hole].value;
    // Entries that probed past the hole move back, or a later search would stop short of them.
    for (std::size_t index = wrap(hole + 1); slots_[index].used; index = wrap(index + 1)) {
      if (wrap(index - home_of(slots_[index].address)) >= wrap(index - hole)) {
        slots_[std::exchange(hole, index)] = slots_[index];
      }
    }
    slots_[hole].used = false;
    --size_;
    return value;
  }

  void for_each(const auto& visit) const {
    for (const Slot& slot : slots_) {
      if (slot.used) {
        visit(slot.value);
      }
    }
  }

 private:
  static constexpr std::size_t kFirstSlots = 16;

  struct Slot {
    std::int64_t address = 0;
    Value value{};
    bool used = false;
  };

  [[nodiscard]] std::size_t wrap(std::size_t index) const { return index & mask_; }

  [[nodiscard]] std::size_t home_of(std::int64_t address) const {
    const __uint128_t product =
        __uint128_t{static_cast<std::uint64_t>(address)} * 0x9E3779B97F4A7C15U;
    return wrap(static_cast<std::size_t>((product >> 32U) ^ (product >> 64U)));
  }

  /// The slot that has `address`, or the empty one where it would go.
  [[nodiscard]] std::size_t index_for(std::int64_t address) const {
    std::size_t index = home_of(address);
    while (slots_[index].used && slots_[index].address != address) {
      index = wrap(index + 1);
    }
    return index;
  }

  [[gnu::noinline]] void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    mask_ = slots_.size() - 1;
    for (const Slot& slot : old) {
      if (slot.used) {
        slots_[index_for(slot.address)] = slot;
      }
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(kFirstSlots);
  std::size_t mask_ = kFirstSlots - 1;
  std::size_t size_ = 0;
};

}  // namespace stepscope::detail
