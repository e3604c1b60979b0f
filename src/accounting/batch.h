#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "accounting/intervals.h"
#include "model/device.h"
#include "model/segment.h"

namespace stepscope::detail {

/// The end of a range that was still running when its batch was cut.
inline constexpr std::int64_t kStillOpen = INT64_MAX;

/// In order of start, each before those inside it.
using Ranges = std::span<const EventRecord* const>;

/// One thread's part of a batch. A new kind of record, such as samples, is one more member here.
struct ThreadRecords {
  std::shared_ptr<const ThreadInfo> thread{};
  /// Those that began in an earlier batch and had not ended by its end.
  Ranges continued{};
  Ranges begun{};
  bool is_last = false;  ///< The thread has exited, and will be in no later batch.
};

/// The step that a batch lies in.
struct BatchStep {
  std::int64_t number = 0;
  bool is_marked = true;  ///< False for a trace with no step marks, which is taken for one step.
  const ThreadInfo* loop_thread = nullptr;
  std::int64_t start_ns = 0;
  bool ends = true;    ///< With this batch. A step of very many operators takes several.
  bool counts = true;  ///< False for the stub that a loop leaves when it ends after `step()`.
};

/// What all threads recorded in one stretch of time, which holds at most one step. Every source
/// hands its records to the accounting in this form, and in order of time.
struct Batch {
  Interval time{};
  /// A file knows ends that a live thread could not have known yet. Those after this instant are
  /// taken as unknown, so that both nest their ranges alike.
  std::int64_t horizon_ns = kStillOpen - 1;
  /// Ranges that end later may have children in the next batch.
  std::int64_t complete_until_ns = kStillOpen - 1;
  std::optional<BatchStep> step{};
  std::vector<ThreadRecords> threads{};
  std::span<const AllocationRecord> allocations{};  ///< In order of time.
  std::vector<const DeviceWork*> work{};  ///< What its ranges launched, whenever that ran.

  /// The loop's thread comes first, so that rows come in the same order from every source.
  void add(ThreadRecords records) {
    const bool is_first = step && step->loop_thread == records.thread.get();
    threads.insert(is_first ? threads.begin() : threads.end(), std::move(records));
  }
};

}  // namespace stepscope::detail
