#pragma once

#include <ankerl/unordered_dense.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "capture/recorder/cut.h"

namespace stepscope::detail {

struct SealedThread {
  std::shared_ptr<const ThreadInfo> thread{};
  std::vector<EventRecord> ranges{};  ///< In order of start.
  std::size_t continued = 0;          ///< How many of those began before this batch.
  ThreadExtras extras{};
  bool is_last = false;
};

/// A cut's records as they were at the time of the cut, which no thread changes any more.
struct SealedCut {
  CutPoint point{};
  std::int64_t start_ns = 0;
  std::vector<SealedThread> threads{};
  std::vector<AllocationRecord> allocations{};  ///< In order of time, with sizes and totals.
  std::int64_t cut_ranges = 0;

  [[nodiscard]] std::size_t bytes() const;
};

/// Copies records out of the live logs, cut by cut, and follows those that are still open.
class Sealer {
 public:
  SealedCut seal(Cut cut);
  /// For when no more allocations will be reported.
  void forget_blocks() { blocks_ = {}; }

 private:
  struct OpenRange {
    PinnedRange pinned;
    HeldKey key;
  };
  struct Thread {
    std::shared_ptr<const ThreadInfo> info{};
    std::vector<OpenRange> open{};
    bool has_exited = false;
  };

  /// One of the host's that is alive.
  struct Block {
    std::int64_t bytes = 0;
    const Key* noted_layer = nullptr;  ///< Only compared.
    BlockNote note = BlockNote::none;  ///< The latest.
    bool is_adopted = false;           ///< It is known only from notes.
  };

  static void seal_ranges(Thread& thread, const ThreadCut& own, SealedCut& sealed);
  void seal_allocations(SealedCut& sealed);
  // These two return false for a record that says nothing new.
  bool seal_allocation(AllocationRecord& allocation);
  bool seal_note(AllocationRecord& note);

  std::vector<Thread> threads_;
  std::optional<std::vector<Thread>> before_trial_;
  std::int64_t last_cut_ns_ = INT64_MIN;
  ankerl::unordered_dense::map<std::int64_t, Block> blocks_;
  std::int64_t live_bytes_ = 0;
};

}  // namespace stepscope::detail
