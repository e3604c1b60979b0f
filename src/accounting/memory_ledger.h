#pragma once

#include <ankerl/unordered_dense.h>
#include <stepscope/analysis_results.h>
#include <stepscope/export.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/key.h"
#include "model/memory_use.h"

namespace stepscope::detail {

/// Follows one device's blocks, live or from a trace: who holds what now, and who did at the peak.
class STEPSCOPE_API MemoryLedger {
 public:
  /// A null `maker` is for a block that was made while nothing was recorded.
  void allocate(std::int64_t address, std::int64_t bytes, const Key* maker);
  void free(std::int64_t address);
  /// For a trace, whose totals include blocks from before it. `lost_track` gives up on the known
  /// blocks, since any of them may have been freed unseen.
  void correct_total(std::int64_t live_bytes, bool lost_track);
  /// Takes on the blocks of a later copy of this ledger, as if nothing had been recorded since.
  void follow(const MemoryLedger& later);
  /// Counts the present moment, if it is the highest yet.
  void note_peak();
  [[nodiscard]] std::int64_t live_bytes() const { return live_bytes_; }

  void begin_step(std::int64_t step);
  /// For the step's totals.
  void count(std::int64_t bytes);
  void end_step(bool counts);

  [[nodiscard]] MemoryUse use() const;

 private:
  struct Holding {
    std::int64_t bytes = 0;
    std::int64_t blocks = 0;
  };
  static constexpr std::size_t kNoLayer = SIZE_MAX;
  struct LayerHolding {
    LayerMemory memory{};
    std::size_t outer = kNoLayer;
  };
  /// Copying every holding at each new peak would be slow, so each is saved at its first change
  /// after one.
  struct Maker {
    HeldKey key{};
    Holding now{};
    Holding at_peak{};
    std::uint64_t saved_for_peak = 0;
    std::size_t layer = kNoLayer;
  };
  struct Block {
    std::int64_t bytes = 0;
    const Key* maker = nullptr;

    bool operator==(const Block&) const = default;
  };

  Maker& maker_for(const Key* key);
  [[gnu::noinline]] Maker& add_maker(const Key* key);
  void remove_idle_makers();
  [[nodiscard]] Holding held_at_peak(const Maker& maker) const;
  void release(Block block);
  void change(Maker& maker, Holding by);

  ankerl::unordered_dense::map<std::int64_t, Block> blocks_;
  ankerl::unordered_dense::map<const Key*, Maker> makers_;
  std::size_t makers_in_use_ = 0;  ///< When the idle ones were last removed.
  std::vector<LayerHolding> layers_;
  std::map<std::string, std::size_t> layer_places_;

  std::int64_t live_bytes_ = 0;
  std::int64_t peak_bytes_ = 0;
  std::uint64_t peak_number_ = 0;
  std::optional<std::int64_t> peak_step_;
  std::optional<StepMemory> step_;
  std::deque<StepMemory> steps_;
};

}  // namespace stepscope::detail
