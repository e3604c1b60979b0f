#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "capture/recorder/key_registry.h"
#include "capture/recorder/key_words.h"
#include "profile/statistics.h"

namespace stepscope::detail {

/// One thread's statistics by key since the last flush, open-addressed.
class KeyTable {
 public:
  /// All that an operator needs, so that finding its key touches one cache line.
  struct alignas(32) Slot {
    std::uint64_t hash = 0;
    const Key* key = nullptr;
    Statistics* statistics = nullptr;
    bool has_work = false;
    bool can_own = false;          ///< A user's range that calls may be credited to.
    std::uint32_t next_index = 0;  ///< Of the slot that was wanted after this one, last time.
  };

  struct alignas(64) Row {
    Statistics statistics{};
    HeldKey key{};
    std::uint64_t added_at = 0;               ///< `TableGrowth::total` at the time.
    std::array<Statistics*, 2> with_stage{};  ///< Forward, and the optimizer.
  };

  explicit KeyTable(KeyRegistry& registry) : registry_(&registry) {}

  /// Null for a key that this thread has not met. A slot is valid until the next `add`.
  [[nodiscard]] const Slot* find(std::uint64_t hash) const {
    const Slot& slot = slots_[index_for(hash)];
    return slot.hash == hash ? &slot : nullptr;
  }

  /// As `find`. Steps repeat their operators in order, so it also fetches the likely next slot.
  [[nodiscard]] const Slot* find_in_turn(std::uint64_t hash) {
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

  /// Null for a name that is left out.
  const Slot* add(std::uint64_t hash, std::string_view name, KeyContext context);

  /// For a key that has no inputs.
  const Slot* label(std::string_view name, KeyContext context);

  /// The row for the same calls in a phase that was inferred after they had ended.
  Statistics& with_stage(Statistics& undecided, Stage stage) {
    Row& row = row_of(undecided);
    Statistics*& decided = row.with_stage[stage == Stage::forward ? 0 : 1];
    if (decided == nullptr) [[unlikely]] {
      decided = &add_row(registry_->with_stage(*row.key, stage)).statistics;
    }
    return *decided;
  }

  std::deque<Row>& rows() { return rows_; }
  static Row& row_of(Statistics& statistics) {
    static_assert(std::is_standard_layout_v<Row>);
    return reinterpret_cast<Row&>(statistics);
  }

  /// Frees every row, whose statistics must have been taken. `for_each_use` must pass each pointer
  /// to a row that is still needed to the function that it is given, which points it to a new row.
  void clear(const auto& for_each_use) {
    const std::deque<Row> old_rows = std::exchange(rows_, {});
    slots_ = std::vector<Slot>(kFirstSlots);
    mask_ = kFirstSlots - 1;
    last_index_ = 0;
    std::unordered_map<const Statistics*, Statistics*> moved;
    for_each_use([&](Statistics*& statistics) {
      Statistics*& renewed = moved[statistics];
      if (renewed == nullptr) {
        const Row& old = row_of(*statistics);
        renewed = &rows_.emplace_back(Row{.key = old.key, .added_at = old.added_at}).statistics;
      }
      statistics = renewed;
    });
  }

 private:
  static constexpr std::size_t kFirstSlots = 64;

  /// The slot that has `hash`, or the empty one where it would go.
  [[nodiscard]] std::size_t index_for(std::uint64_t hash) const {
    std::size_t index = hash & mask_;
    while (slots_[index].hash != hash && slots_[index].hash != 0) [[unlikely]] {
      index = (index + 1) & mask_;
    }
    return index;
  }

  Row& add_row(HeldKey key);
  const Slot* add_words(std::uint64_t hash);

  std::size_t mask_ = kFirstSlots - 1;
  std::uint32_t last_index_ = 0;
  std::vector<Slot> slots_ = std::vector<Slot>(kFirstSlots);
  KeyRegistry* registry_;
  KeyWords words_;
  std::deque<Row> rows_;
};

}  // namespace stepscope::detail
