#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "capture/recorder/row_ranking.h"
#include "capture/recorder/stage_tracker.h"
#include "capture/recorder/thread_results.h"
#include "profile/profile_data.h"

namespace stepscope::detail {

/// Gives each instant of a step to one phase, and keeps the totals.
class StepSplitter {
 public:
  struct Inferred {
    Stage stage;
    std::int64_t start_ns;
    std::int64_t end_ns;
  };

  /// The open step's, in any order.
  std::vector<Stretch>& stretches() { return stretches_; }
  void add_marked(HeldKey span, std::int64_t start_ns, std::int64_t end_ns);

  /// Returns the parts that nobody marked, in order. They are valid until the next call.
  std::span<const Inferred> split(std::int64_t start_ns, std::int64_t end_ns, bool counts);
  /// Forgets the open step.
  void clear();

  [[nodiscard]] PhaseTotals totals(Cycles cycles) const;
  void end_cycle() { totals_[static_cast<std::size_t>(Cycles::open)] = {}; }

 private:
  struct Totals {
    std::int64_t steps = 0;
    std::array<std::int64_t, kStageCount> inferred_ns{};
    std::unordered_map<std::string, RowUse> marked{};
    std::int64_t folded_ns = 0;  ///< In marked phases whose names made room for others.

    void fold_rare_phases();
  };

  void credit(const Stretch& winner, std::int64_t start_ns, std::int64_t end_ns, bool counts);

  std::vector<Stretch> stretches_;
  bool is_whole_ = true;
  std::vector<Stretch> open_;
  std::vector<Inferred> inferred_;
  std::array<Totals, 2> totals_;
};

}  // namespace stepscope::detail
