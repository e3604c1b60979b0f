#pragma once

#include <ankerl/unordered_dense.h>
#include <stepscope/export.h>

#include <array>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

#include "accounting/key_limits.h"
#include "accounting/nesting.h"
#include "model/profile_data.h"
#include "model/roles.h"

namespace stepscope::detail {

/// What sets the calls of one row apart: the key that their source gave them, and where they ran.
struct RowId {
  const Key* key = nullptr;
  const Key* span = nullptr;  ///< The innermost marked phase, hook or validation pass.
  const ThreadInfo* thread = nullptr;
  Phase phase = Phase::none;
  std::uint8_t is_top_level = 1;
  std::uint8_t in_backward = 0;
  std::uint8_t in_validation = 0;
  Outside outside = Outside::no;
  std::array<std::uint8_t, 3> padding{};

  bool operator==(const RowId&) const = default;

  struct Hash {
    using is_avalanching = void;
    std::uint64_t operator()(const RowId& id) const {
      static_assert(std::has_unique_object_representations_v<RowId>);
      return ankerl::unordered_dense::hash<std::string_view>()(
          {reinterpret_cast<const char*>(&id), sizeof(id)});
    }
  };
};

/// Makes the keys of rows, which add the phase and depth to a source's key. All threads and tables
/// get the same key for the same calls, for as long as anything holds it.
class STEPSCOPE_API RowKeys {
 public:
  /// `growth`, unless null, is charged with each new row and key.
  explicit RowKeys(TableGrowth* growth = nullptr) : growth_(growth) {}

  HeldKey key_for(RowId id);
  /// Returns a number that orders rows by age.
  std::uint64_t charge(std::size_t bytes) { return growth_ != nullptr ? growth_->add(bytes) : 0; }
  void free_unused();
  [[nodiscard]] std::size_t size() const { return keys_.size(); }

 private:
  ankerl::unordered_dense::map<RowId, HeldKey, RowId::Hash> keys_;
  TableGrowth* growth_;
  std::uint32_t next_id_ = 0;
};

/// The statistics that the accounting adds to.
class STEPSCOPE_API RowTable {
 public:
  struct Row {
    RowId id{};
    CallId next = kNoCall;  ///< The row that was wanted after this one, last time.
    StatisticsEntry entry{};
    HeldKey key{};
    std::uint64_t added_at = 0;
  };

  explicit RowTable(std::shared_ptr<RowKeys> keys) : keys_(std::move(keys)) {}

  /// Adds the row if it is new. Steps repeat their operators in order, so most need no search.
  CallId find(const RowId& id, const std::shared_ptr<const ThreadInfo>& thread) {
    const CallId guess = last_ != kNoCall ? rows_[last_].next : kNoCall;
    return last_ = guess != kNoCall && rows_[guess].id == id ? guess : search(id, thread);
  }

  Row& operator[](CallId row) { return rows_[row]; }
  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
  std::vector<Row> take_rows();

 private:
  [[gnu::noinline]] CallId search(const RowId& id, const std::shared_ptr<const ThreadInfo>& thread);

  std::shared_ptr<RowKeys> keys_;
  std::vector<Row> rows_;
  ankerl::unordered_dense::map<RowId, CallId, RowId::Hash> places_;
  CallId last_ = kNoCall;
};

}  // namespace stepscope::detail
