#pragma once

#include <stepscope/export.h>

#include <cstdint>
#include <span>

#include "model/worker_status.h"

// When a step is overdue, and when a process has stalled. Nothing here reads a clock.

namespace stepscope::detail {

inline constexpr std::int64_t kShortestStallNs = 5'000'000'000;

/// What the latest steps took.
struct STEPSCOPE_API StepPace {
  std::int64_t median_ns = 0;  ///< 0 if no step has ended.
  std::int64_t peak_ns = 0;    ///< The 95th percentile.

  static StepPace of(std::span<const std::int64_t> times_ns);

  /// From then on a step is watched closely. It is well before it would count as slow, since what
  /// it is doing must be seen while it lasts.
  [[nodiscard]] std::int64_t overdue_ns(std::int64_t min_extra_ns) const;
  /// For this long a step may last, and other work may show no progress.
  [[nodiscard]] std::int64_t stall_ns() const;
};

/// What a process has done since the last look.
struct Liveliness {
  /// It ran an operator, entered a collective, read or wrote data, or took more memory.
  bool has_worked = false;
  bool has_saved =
      false;  ///< The loop's thread wrote much, as for a checkpoint that nobody marked.
  bool has_computed =
      false;               ///< It or its children used a processor, as a spinning thread does too.
  bool has_woken = false;  ///< The loop's thread ran at all.
  bool peer_is_working = false;  ///< Another rank is making progress outside its steps.
};

/// Follows one stretch: a step, or something outside steps.
class STEPSCOPE_API StallJudge {
 public:
  /// In a step that has a norm, only `has_saved` and `peer_is_working` count.
  void add(std::int64_t elapsed_ns, Aside aside, bool has_norm, const Liveliness& signs);

  [[nodiscard]] bool is_stalled(std::int64_t limit_ns) const;
  /// It has been busy outside its steps, and other ranks may be waiting for that.
  [[nodiscard]] bool is_working() const { return is_working_; }
  /// Since the last progress.
  [[nodiscard]] std::int64_t stalled_ns() const { return without_work_ns_; }

 private:
  std::int64_t without_work_ns_ = 0;
  std::int64_t without_own_work_ns_ = 0;
  std::int64_t idle_ns_ = 0;
  bool is_working_ = false;
};

}  // namespace stepscope::detail
