#include <algorithm>

#include "analysis/findings/rules.h"
#include "base/text.h"

namespace stepscope::detail::rules {

Result straggler(const Analysis& analysis) {
  const RankAnalysis* worst = nullptr;
  for (const RankAnalysis& rank : analysis.ranks) {
    if (std::ranges::binary_search(analysis.stragglers, rank.rank) &&
        (worst == nullptr || rank.held_up_others_us > worst->held_up_others_us)) {
      worst = &rank;
    }
  }
  if (worst == nullptr) {
    return std::nullopt;
  }
  const double held_up_us = worst->held_up_others_us.value_or(0);
  std::string message = "The others wait for " + describe_ranks(analysis.stragglers) + ", by " +
                        spoken_us(held_up_us) + " a step.";
  for (const RankSpread& phase : analysis.spread) {
    if (phase.kind == "phase" && phase.max_rank == worst->rank &&
        phase.max_us - phase.min_us > held_up_us / 2) {
      message += " On rank " + std::to_string(worst->rank) + ", the phase \"" +
                 spoken_text(phase.name) + "\" takes " + spoken_us(phase.max_us) + ", against " +
                 spoken_us(phase.min_us) + " on rank " + std::to_string(phase.min_rank) + ".";
      break;
    }
  }
  const char* change =
      "Give every rank the same work: balance the batches, and move logging and saving off the "
      "slow rank. If the work is equal, check that rank's disk, processor and device.";
  return Finding{.id = "straggler",
                 .message = message,
                 .change_in_cpp = change,
                 .change_in_python = change,
                 .estimated_saving_us = held_up_us,
                 .ranks = analysis.stragglers};
}

}  // namespace stepscope::detail::rules
