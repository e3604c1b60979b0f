#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "analysis/throughput/tracker_metrics.h"

namespace stepscope::detail {

/// Keeps a run's figures between two snapshots, which are too slow to take for each step's metrics.
class FigureCache {
 public:
  [[nodiscard]] bool is_stale(std::int64_t now_ns, std::int64_t recorded_steps) const {
    // A young run does not wait, since its figures change most.
    constexpr std::int64_t kYoungSteps = 16;
    return now_ns >= due_ns_ ||
           (recorded_steps > 2 * recorded_steps_ && recorded_steps_ < kYoungSteps);
  }

  void set(RunFigures figures, std::int64_t now_ns, std::int64_t cost_ns,
           std::int64_t recorded_steps) {
    constexpr std::int64_t kShortestNs = 2'000'000'000;
    constexpr std::int64_t kTimesItsCost = 2000;
    figures_ = std::move(figures);
    due_ns_ = now_ns + std::max(kShortestNs, kTimesItsCost * cost_ns);
    recorded_steps_ = recorded_steps;
  }

  [[nodiscard]] const RunFigures& figures() const { return figures_; }

 private:
  RunFigures figures_;
  std::int64_t due_ns_ = 0;
  std::int64_t recorded_steps_ = 0;
};

}  // namespace stepscope::detail
