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
  /// A live thread cannot know an end that lies ahead. A file does, and its children come later.
  bool known_ends_are_past = false;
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
  std::optional<BatchStep> step{};
  std::vector<ThreadRecords> threads{};
  std::span<const AllocationRecord> allocations{};  ///< In order of time.
  std::vector<const DeviceWork*> work{};            ///< What its ranges launched, whenever that ran.
};

}  // namespace stepscope::detail
