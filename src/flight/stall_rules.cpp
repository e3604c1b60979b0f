#include "flight/stall_rules.h"

#include <algorithm>
#include <vector>

namespace stepscope::detail {
namespace {

/// With no norm, a wait may be an ordinary one, as for a download to begin.
constexpr std::int64_t kFirstStallNs = 8'000'000'000;
/// Outside steps, code that only computes cannot be told from code that spins.
constexpr std::int64_t kLongestSpinNs = 30'000'000'000;

}  // namespace

StepPace StepPace::of(std::span<const std::int64_t> times_ns) {
  std::vector<std::int64_t> sorted(times_ns.begin(), times_ns.end());
  std::ranges::sort(sorted);
  return sorted.empty() ? StepPace()
                        : StepPace{.median_ns = sorted[(sorted.size() - 1) / 2],
                                   .peak_ns = sorted[(sorted.size() - 1) * 95 / 100]};
}

std::int64_t StepPace::overdue_ns(std::int64_t min_extra_ns) const {
  return std::max(median_ns + std::max(min_extra_ns / 4 * 3, median_ns / 4),
                  peak_ns + (peak_ns / 10));
}

std::int64_t StepPace::stall_ns() const {
  return median_ns == 0 ? kFirstStallNs : std::max({kShortestStallNs, 8 * median_ns, 3 * peak_ns});
}

void StallJudge::add(std::int64_t elapsed_ns, Aside aside, bool has_norm, const Liveliness& signs) {
  const bool is_timed = aside == Aside::none && has_norm;
  const bool has_worked =
      signs.has_saved ||
      (!is_timed && (signs.has_worked || (aside == Aside::compilation && signs.has_computed)));
  const bool has_stirred =
      !is_timed && (signs.has_computed || (aside == Aside::checkpoint && signs.has_woken));
  without_work_ns_ = has_worked || signs.peer_is_working ? 0 : without_work_ns_ + elapsed_ns;
  idle_ns_ = has_worked || has_stirred || signs.peer_is_working ? 0 : idle_ns_ + elapsed_ns;
  // A rank that spins while it waits, as NCCL's do, must not excuse the others for ever.
  without_own_work_ns_ = has_worked ? 0 : without_own_work_ns_ + elapsed_ns;
  is_working_ = has_worked || (has_stirred && without_own_work_ns_ < kLongestSpinNs);
}

bool StallJudge::is_stalled(std::int64_t limit_ns) const {
  return idle_ns_ > limit_ns || without_work_ns_ > std::max(limit_ns, kLongestSpinNs);
}

}  // namespace stepscope::detail
