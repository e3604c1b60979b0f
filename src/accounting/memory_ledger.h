#pragma once

#include <ankerl/unordered_dense.h>
#include <stepscope/export.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>

#include "accounting/memory_curve.h"
#include "accounting/memory_holdings.h"
#include "model/memory_use.h"
#include "model/segment.h"

namespace stepscope::detail {

/// Follows one device's blocks, live or from a trace: who holds what now, and who did at the peak.
///
/// What a block is for often shows only some time after its allocation. It then counts as that kind
/// from its allocation on, at the peak and over the step too.
class STEPSCOPE_API MemoryLedger {
 public:
  /// An address may be used again, so it does not identify a block alone.
  struct BlockId {
    std::int64_t address = 0;
    MemorySerial serial = 0;
  };
  /// Where in the run something happens.
  struct Instant {
    std::int64_t time_ns = 0;
    std::string_view phase{};
  };

  BlockId allocate(std::int64_t address, std::int64_t bytes, const MemoryHolder& holder);
  void free(std::int64_t address);
  /// Returns the block that the note is about, if it is alive.
  std::optional<BlockId> note(const AllocationRecord& note);
  /// Does nothing unless the block is alive, and is of the kind `from` by inference alone.
  void infer_kind(BlockId id, MemoryKind from, MemoryKind to);

  /// For a trace, whose totals include blocks from before it. `lost_track` gives up on the known
  /// blocks, since any of them may have been freed unseen.
  void correct_total(std::int64_t live_bytes, bool lost_track);
  /// Takes on the blocks of a later copy of this ledger, as if nothing had been recorded since.
  void follow(const MemoryLedger& later);
  /// Lets go of the blocks, once no more records will come. The figures stay.
  void forget_blocks() { blocks_ = {}; }
  [[nodiscard]] std::int64_t live_bytes() const { return live_.total(); }

  void begin_step(std::int64_t step, Instant start);
  /// After a recorded allocation or free, for the peak and the step's figures.
  void count(std::int64_t bytes, Instant now);
  void end_step(bool counts, Instant end);

  [[nodiscard]] MemoryUse use() const;

 private:
  using Moment = MemoryHoldings::Moment;
  static constexpr MemorySerial kFromNow = UINT64_MAX;

  struct Block {
    std::int64_t bytes = 0;
    MemoryHolder holder{};
    MemorySerial serial = 0;  ///< Of its allocation.
    bool is_noted = false;    ///< A note gave its kind.
    bool is_adopted = false;  ///< It is known only from notes.
  };
  struct OpenStep {
    StepMemory figures{};
    std::int64_t start_ns = 0;
    MemoryCurve curve{};
    bool has_peak = false;
  };

  Block& adopt(const AllocationRecord& note);
  void hand_over(Block& block, const MemoryHolder& holder);
  void release(const Block& block);
  void change(const MemoryHolder& holder, MemoryHoldings::Amount by, MemorySerial since = kFromNow);
  void note_peak();

  ankerl::unordered_dense::map<std::int64_t, Block> blocks_;
  MemoryHoldings holdings_;
  MemoryByKind live_;
  MemorySerial serial_ = 0;
  /// The bytes that only totals show, and since when there have been at least that many.
  std::int64_t unknown_bytes_ = 0;
  MemorySerial unknown_since_ = 0;

  std::int64_t peak_bytes_ = 0;
  std::optional<OpenStep> peak_step_;  ///< Once it has ended.
  std::optional<OpenStep> step_;
  std::deque<StepMemory> steps_;
  std::optional<MemoryAtRefusal> refusal_;
};

}  // namespace stepscope::detail
