#pragma once

#include <stepscope/export.h>

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "accounting/folded_keys.h"
#include "accounting/key_limits.h"
#include "accounting/row_ranking.h"
#include "model/profile_data.h"

namespace stepscope::detail {

/// Statistics by key and thread, for any number of threads, which `fold` brings within
/// `KeyLimits`. Folding only adds rows together, so every total stays exact.
class STEPSCOPE_API RowStore {
 public:
  explicit RowStore(const KeyLimits& limits) : limits_(limits) {}

  /// The entry may have no calls, and only correct another's figures. A higher `added_at` is newer.
  void add(StatisticsEntry entry, std::uint64_t added_at);
  void add(RowStore more);
  /// For rows whose calls turned out to be in no step.
  /// `Outside::no` takes that back.
  void add(RowStore more, Outside part);

  /// Folds the keys that matter least into keys with less detail and then, if there are still too
  /// many rows, joins the rows of several threads.
  void fold();

  [[nodiscard]] std::size_t row_count() const { return row_count_; }

  /// Sets the entries, in order of their keys' ids, and the count of folded calls. Returns what
  /// keeps the entries' keys alive.
  [[nodiscard]] std::vector<HeldKey> move_to(ProfileData& data) &&;

 private:
  struct Row {
    StatisticsEntry entry;
    Work work{};  ///< Of all its calls, once it is folded. The bytes are NaN if any are unknown.
  };
  /// One key's rows.
  struct Group {
    HeldKey key{};
    Detail detail = Detail::all;
    RowUse use{};
    std::vector<Row> rows{};  ///< In order of their threads' ids.
  };

  Group& group_for(const Key& key, Detail detail);
  void add_row(Group& group, Row row);
  void add_group(Group& sum, Group group);
  [[nodiscard]] std::vector<Group*> groups_where(const auto& is_wanted);
  void keep_within(const std::vector<Group*>& groups, std::size_t room);
  void fold_group(Group& group);
  void join_threads();

  KeyLimits limits_;
  std::unordered_map<const Key*, Group> groups_;
  std::unordered_map<std::string, const Key*> folded_keys_;  ///< By `folded_identity`.
  std::size_t row_count_ = 0;
};

}  // namespace stepscope::detail
