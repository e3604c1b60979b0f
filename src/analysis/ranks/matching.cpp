// Collectives matched across ranks, call by call.

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>

#include "analysis/analyses.h"
#include "analysis/ranks/collectives.h"
#include "base/text.h"
#include "model/range_names.h"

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
    const bool are_matched = agree && !is_point_to_point(first.front()->name);
    const std::size_t start = matches.size();
    for (const auto& [rank, own] : by_rank) {
      const std::size_t offset = are_matched ? start : matches.size();
      matches.resize(offset + own.size());
      for (std::size_t index = 0; index < own.size(); ++index) {
        matches[offset + index].push_back({.rank = rank, .call = own[index]});
      }
      unmatched += agree || is_point_to_point(first.front()->name) ? 0 : std::ssize(own);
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

}  // namespace

void sort_collectives(std::vector<CollectiveAnalysis>& rows) {
  std::ranges::stable_sort(rows, std::greater{}, [](const CollectiveAnalysis& row) {
    return row.latency_us * static_cast<double>(row.count);
  });
}

void keep_shared_steps(std::vector<std::vector<CollectiveCall>>& calls,
                       const std::vector<StepNumbers>& steps) {
  std::map<std::optional<std::int64_t>, std::size_t> ranks_with;
  for (const StepNumbers& own : steps) {
    for (const auto& step : own) {
      ++ranks_with[step];
    }
  }
  for (std::vector<CollectiveCall>& own : calls) {
    std::erase_if(own, [&](const CollectiveCall& call) {
      return call.step && ranks_with[call.step] < steps.size();
    });
  }
}

void match_collectives(const std::vector<std::vector<CollectiveCall>>& calls, Analysis& analysis) {
  std::int64_t unmatched = 0;
  analysis.collectives = summarise(match_calls(calls, unmatched));
  if (unmatched > 0) {
    analysis.warnings.push_back(
        counted(unmatched, "collective") +
        " could not be matched, because the ranks recorded different numbers");
  }
}

}  // namespace stepscope::detail
