#pragma once

#include <stepscope/export.h>

#include <cstdint>
#include <span>
#include <vector>

#include "accounting/nesting.h"
#include "accounting/phase_splitter.h"
#include "accounting/row_table.h"

namespace stepscope::detail {

/// Adds one thread's calls to their rows, batch by batch.
class STEPSCOPE_API ThreadAccount final : CallSink {
 public:
  struct Output {
    RowTable* rows;
    StepTotals* totals;
    /// For each allocation of the batch, its maker. Those that no call owns stay null.
    std::span<const Key*> makers;
    const AllocationRecord* first_allocation;
    bool has_memory;  ///< If not, allocations are only given their makers.
  };

  explicit ThreadAccount(bool as_torch) : nesting_(as_torch), as_torch_(as_torch) {}

  /// What other threads' records, and the batch as a whole, say of this thread's calls.
  struct Setting {
    std::span<const InferredSpan> inferred;  ///< Empty unless it works for a step.
    Ranges outside;                          ///< Spans of `RangeKind::outside`, in order.
    bool is_in_step;                         ///< If not, a step among the records is a request.
    StepRange step{};                        ///< The batch's, if it has a marked one.
  };

  void add(const ThreadRecords& records, const NestingInput& input, const Setting& setting,
           const Output& output);

 private:
  /// A row of a call that is still open. The next batch may go to another table.
  struct OpenRow {
    RowId id;
    HeldKey key;
  };

  CallId begin(const EventRecord& range, Parent parent) override;
  void count(CallId call, const CallFigures& figures) override;
  void add_self_time(CallId call, std::int64_t time_ns) override;
  void claim(const AllocationRecord& allocation, const Key& maker) override;
  CallId move(CallId call, Parent parent) override;

  void resume(Ranges continued);
  void open_span(const EventRecord& span);
  Phase find_phase(const EventRecord& range);
  Outside find_outside(const EventRecord& range);
  void count_validation_nodes(const EventRecord& range);

  Nesting nesting_;
  bool as_torch_;
  std::vector<OpenRow> open_rows_;
  /// The last range that passes its phase on to all that begins inside it.
  Interval outer_{INT64_MIN, INT64_MIN};
  Phase outer_phase_ = Phase::none;
  std::int64_t validation_sequence_ = -1;
  bool serves_requests_ = false;

  // These are valid during `add`.
  const std::shared_ptr<const ThreadInfo>* thread_ = nullptr;
  Output output_{};
  /// A histogram's bucket is seldom in the cache, so it is counted one call later.
  std::uint64_t* late_counter_ = nullptr;
  std::span<const InferredSpan> inferred_;
  Ranges outside_;
  bool is_in_step_ = false;
  StepRange step_{};
  std::int64_t requests_until_ns_ = INT64_MIN;
  std::vector<const EventRecord*> spans_;
  std::int64_t validation_until_ns_ = INT64_MIN;
};

}  // namespace stepscope::detail
