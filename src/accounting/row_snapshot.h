#pragma once

#include <stepscope/export.h>

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "accounting/row_store.h"

namespace stepscope::detail {

/// A session's statistics at one moment. Taking it is quick, because recording waits meanwhile.
/// The slow part, adding the rows up and folding them, may then be done on any thread.
class STEPSCOPE_API RowSnapshot {
 public:
  /// `registry` keeps the permanent keys alive.
  RowSnapshot(const KeyLimits& limits, std::shared_ptr<const void> registry)
      : limits_(limits), registry_(std::move(registry)) {}

  void share(std::shared_ptr<const RowStore> store) { stores_.push_back(std::move(store)); }
  /// As `RowStore::add`.
  void add(StatisticsEntry entry, std::uint64_t added_at) {
    HeldKey key = hold(*entry.key);
    rows_.push_back({.entry = std::move(entry), .added_at = added_at, .key = std::move(key)});
  }

  /// Sets the entries and what keeps their keys alive, and counts the folded calls.
  void move_to(ProfileData& data) &&;
  /// For a run that has no step so far, so that what was guessed to be its set-up is not.
  void forget_setup() { has_no_setup_ = true; }

 private:
  struct Row {
    StatisticsEntry entry;
    std::uint64_t added_at;
    HeldKey key;
  };

  KeyLimits limits_;
  std::shared_ptr<const void> registry_;
  std::vector<std::shared_ptr<const RowStore>> stores_;
  std::vector<Row> rows_;
  bool has_no_setup_ = false;
};

/// A `RowStore` that snapshots share. It is copied only if it changes while one of them has it.
class SharedRowStore {
 public:
  explicit SharedRowStore(const KeyLimits& limits) : store_(std::make_shared<RowStore>(limits)) {}

  [[nodiscard]] std::shared_ptr<const RowStore> share() const { return store_; }

  RowStore& edit() {
    // Dropping the extra reference orders our writes after another thread's last reads.
    if (const bool is_shared = share().use_count() > 2; is_shared) {
      store_ = std::make_shared<RowStore>(*store_);
    }
    return *store_;
  }

 private:
  std::shared_ptr<RowStore> store_;
};

}  // namespace stepscope::detail
