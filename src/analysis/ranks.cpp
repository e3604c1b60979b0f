// Collectives matched across ranks, and the ranks that others wait for.

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <tuple>

#include "analysis/analyses.h"
#include "analysis/collectives.h"
#include "analysis/significance.h"
#include "profile/text.h"

namespace stepscope::detail {
namespace {

struct Member {
  std::size_t rank;
  const CollectiveCall* call;
};
using Match = std::vector<Member>;

double duration_of(const Member& member) {
  return to_microseconds(member.call->duration_ns);
}

bool is_point_to_point(const CollectiveCall& call) {
  return call.name.starts_with("send") || call.name.starts_with("recv");
}

/// The i-th collective of a name, group and step is the same on every rank, if all have as many.
std::vector<Match> match_calls(const std::vector<std::vector<CollectiveCall>>& calls,
                               std::int64_t& unmatched) {
  using Series =
      std::tuple<std::optional<std::int64_t>, std::string_view, std::string_view, std::string_view>;
  std::map<Series, std::map<std::size_t, std::vector<const CollectiveCall*>>> all_series;
  for (std::size_t rank = 0; rank < calls.size(); ++rank) {
    for (const CollectiveCall& call : calls[rank]) {
      all_series[{call.step, call.group, call.group_ranks, call.name}][rank].push_back(&call);
    }
  }
  std::vector<Match> matches;
  for (const auto& by_rank : std::views::values(all_series)) {
    const std::vector<const CollectiveCall*>& first = by_rank.begin()->second;
    const bool agree = std::ranges::all_of(
        std::views::values(by_rank), [&](const auto& own) { return own.size() == first.size(); });
    const bool are_matched = agree && !is_point_to_point(*first.front());
    const std::size_t start = matches.size();
    for (const auto& [rank, own] : by_rank) {
      const std::size_t offset = are_matched ? start : matches.size();
      matches.resize(offset + own.size());
      for (std::size_t index = 0; index < own.size(); ++index) {
        matches[offset + index].push_back({.rank = rank, .call = own[index]});
      }
      unmatched += agree || is_point_to_point(*first.front()) ? 0 : std::ssize(own);
    }
  }
  return matches;
}

std::vector<CollectiveAnalysis> summarise(const std::vector<Match>& matches) {
  struct Sums {
    std::int64_t count = 0;
    double latency_us = 0;
    double transfer_us = 0;
  };
  std::map<std::tuple<std::string, std::string, std::optional<std::int64_t>, bool>, Sums> kinds;
  for (const Match& match : matches) {
    const auto bytes_of = [](const Member& member) { return member.call->bytes; };
    const CollectiveCall& largest = *std::ranges::max(match, {}, bytes_of).call;
    Sums& sums = kinds[{largest.name, largest.group, largest.bytes, match.size() > 1}];
    ++sums.count;
    sums.transfer_us += duration_of(std::ranges::min(match, {}, duration_of));
    for (const Member& member : match) {
      sums.latency_us += duration_of(member) / static_cast<double>(match.size());
    }
  }
  std::vector<CollectiveAnalysis> rows;
  for (const auto& [kind, sums] : kinds) {
    const auto& [name, group, bytes, is_matched] = kind;
    const double latency_us = sums.latency_us / static_cast<double>(sums.count);
    const double transfer_us = sums.transfer_us / static_cast<double>(sums.count);
    rows.push_back({.name = name,
                    .group = group,
                    .bytes = bytes,
                    .count = sums.count,
                    .latency_us = latency_us,
                    .transfer_us = is_matched ? std::optional(transfer_us) : std::nullopt,
                    .wait_us = is_matched ? std::optional(std::max(latency_us - transfer_us, 0.0))
                                          : std::nullopt,
                    .bandwidth_gb_s = bandwidth_gb_s(static_cast<double>(bytes.value_or(0)),
                                                     transfer_us * 1000)});
  }
  sort_collectives(rows);
  return rows;
}

/// Ranks leave a collective together, so the shorter one stays, the later it came.
struct Lateness {
  std::int64_t matches = 0;
  std::int64_t times_late = 0;
  double waited_us = 0;
  double held_up_us = 0;  ///< Counted only when it came last, or nearly.
  std::map<std::optional<std::int64_t>, double> behind_peers_by_step{};
};

void add_match(const Match& match, const std::vector<StepWeights>& weights,
               std::vector<Lateness>& ranks) {
  std::vector<double> durations;
  std::ranges::transform(match, std::back_inserter(durations), duration_of);
  const double shortest = std::ranges::min(durations);
  const double sum = std::reduce(durations.begin(), durations.end());
  const double median = median_of(durations);
  for (const Member& member : match) {
    const double own = duration_of(member);
    const double behind = ((sum - own) / static_cast<double>(match.size() - 1)) - own;
    Lateness& rank = ranks[member.rank];
    ++rank.matches;
    rank.times_late += own < median ? 1 : 0;
    const auto of_step = weights[member.rank].find(member.call->step);
    const double weight = of_step != weights[member.rank].end() ? of_step->second : 1;
    rank.waited_us += weight * (own - shortest);
    rank.held_up_us += own - shortest < behind / 2 ? weight * behind : 0;
    rank.behind_peers_by_step[member.call->step] += behind;
  }
}

/// Steps are independent samples. With too few, the collectives themselves must do.
bool is_late_beyond_noise(const Lateness& lateness, std::size_t ranks) {
  const auto steps = std::ssize(lateness.behind_peers_by_step);
  if (steps < kFewestSamples) {
    return sign_test(lateness.times_late, lateness.matches) < kStragglerLevel;
  }
  double sum = 0;
  double squares = 0;
  for (const double behind : std::views::values(lateness.behind_peers_by_step)) {
    sum += behind;
    squares += behind * behind;
  }
  const Estimate mean = mean_of(sample_of(static_cast<double>(steps), sum, squares));
  return mean.value > 0 && mean.p_value() / 2 < kStragglerLevel / static_cast<double>(ranks - 1);
}

}  // namespace

void sort_collectives(std::vector<CollectiveAnalysis>& rows) {
  std::ranges::stable_sort(rows, std::greater{}, [](const CollectiveAnalysis& row) {
    return row.latency_us * static_cast<double>(row.count);
  });
}

const char* why_ranks_are_not_compared(const Analysis& analysis) {
  return analysis.collectives.empty()
             ? "there are no collectives, so ranks are not compared"
             : "no collective is on two ranks, so waiting and stragglers are unknown";
}

void keep_shared_steps(std::vector<std::vector<CollectiveCall>>& calls,
                       std::vector<StepWeights>& weights) {
  std::map<std::optional<std::int64_t>, std::size_t> ranks_with;
  for (const StepWeights& own : weights) {
    for (const auto& step : std::views::keys(own)) {
      ++ranks_with[step];
    }
  }
  const auto is_unshared = [&](std::optional<std::int64_t> step) {
    return step && ranks_with[step] < weights.size();
  };
  for (std::size_t rank = 0; rank < weights.size(); ++rank) {
    std::erase_if(calls[rank], [&](const CollectiveCall& call) { return is_unshared(call.step); });
    std::erase_if(weights[rank], [&](const auto& entry) { return is_unshared(entry.first); });
  }
}

void compare_ranks(const std::vector<std::vector<CollectiveCall>>& calls,
                   const std::vector<StepWeights>& weights, Analysis& analysis) {
  std::int64_t unmatched = 0;
  const std::vector<Match> matches = match_calls(calls, unmatched);
  analysis.collectives = summarise(matches);
  if (unmatched > 0) {
    analysis.warnings.push_back(
        counted(unmatched, "collective") +
        " could not be matched, because the ranks recorded different numbers");
  }

  std::vector<Lateness> lateness(calls.size());
  for (const Match& match : matches) {
    if (match.size() > 1) {
      add_match(match, weights, lateness);
    }
  }
  for (std::size_t index = 0; index < calls.size(); ++index) {
    const Lateness& own = lateness[index];
    RankAnalysis& rank = analysis.ranks[index];
    if (own.matches == 0 || !rank.mean_step_us) {
      continue;
    }
    const auto own_weights = std::views::values(weights[index]);
    const double steps = std::max(std::reduce(own_weights.begin(), own_weights.end()), 1.0);
    rank.waited_us = own.waited_us / steps;
    rank.held_up_others_us = own.held_up_us / steps;
    if (own.held_up_us / steps > kStragglerShare * rank.mean_step_us->total) {
      if (is_late_beyond_noise(own, calls.size())) {
        analysis.stragglers.push_back(rank.rank);
      } else if (rank.held_up_others_us > 2 * kStragglerShare * rank.mean_step_us->total) {
        analysis.notes.push_back(
            "rank " + std::to_string(rank.rank) +
            " held the others up, but not in enough steps to tell that from noise");
      }
    }
  }
  if (std::ranges::all_of(lateness, [](const Lateness& own) { return own.matches == 0; })) {
    analysis.notes.emplace_back(why_ranks_are_not_compared(analysis));
  }
}

}  // namespace stepscope::detail
