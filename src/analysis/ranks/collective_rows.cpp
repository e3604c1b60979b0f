#include "analysis/ranks/collective_rows.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <tuple>

#include "analysis/analyses.h"
#include "analysis/ranks/collectives.h"
#include "model/range_names.h"

namespace stepscope::detail {
namespace {

using Kind = std::pair<std::string, std::optional<std::int64_t>>;  // A name and a size.
using Collectives = std::map<Kind, Statistics>;

bool is_timed_collective(const Key& key) {
  return key.kind == RangeKind::kernel ? is_collective_kernel_name(key.name)
                                       : is_collective_range(key) && !only_queues_a_kernel(key);
}

/// A program that communicates without c10d can mark that with a phase or a range.
Collectives collectives_of(const ProfileData& data) {
  Collectives found;
  Collectives marked;
  for (const StatisticsEntry& entry : data.entries) {
    const Key& key = *entry.key;
    if (!key.is_training()) {
      continue;
    }
    if (is_timed_collective(key)) {
      const CollectiveCall call = describe_collective(key);
      found[{call.name, call.bytes}].merge(entry.statistics);
    } else if (key.name == "communication" &&
               (key.kind == RangeKind::phase || key.kind == RangeKind::user)) {
      marked[{key.name, std::nullopt}].merge(entry.statistics);
    }
  }
  return found.empty() ? marked : found;
}

std::vector<CollectiveAnalysis> summarise(const std::vector<Collectives>& ranks) {
  std::map<Kind, std::vector<const Statistics*>> kinds;
  for (const Collectives& rank : ranks) {
    for (const auto& [kind, times] : rank) {
      kinds[kind].push_back(&times);
    }
  }
  std::vector<CollectiveAnalysis> rows;
  for (const auto& [kind, members] : kinds) {
    CollectiveAnalysis row{.name = kind.first, .bytes = kind.second};
    double least_us = HUGE_VAL;
    for (const Statistics* times : members) {
      const double mean_us = to_microseconds(times->total_ns) / static_cast<double>(times->count);
      row.count = std::max(row.count, times->count);
      row.latency_us += mean_us / static_cast<double>(members.size());
      least_us = std::min(least_us, mean_us);
    }
    if (members.size() > 1) {
      row.transfer_us = least_us;
      row.wait_us = std::max(row.latency_us - least_us, 0.0);
    }
    row.bandwidth_gb_s =
        bandwidth_gb_s(static_cast<double>(row.bytes.value_or(0)), least_us * 1000);
    rows.push_back(std::move(row));
  }
  sort_collectives(rows);
  return rows;
}

}  // namespace

std::vector<CollectiveAnalysis> collectives_in_rows(const std::vector<Profile>& ranks) {
  std::vector<Collectives> collectives;
  collectives.reserve(ranks.size());
  for (const Profile& rank : ranks) {
    collectives.push_back(collectives_of(rank.data()));
  }
  return summarise(collectives);
}

CollectiveLog collective_log_from_rows(const ProfileData& data) {
  constexpr std::int64_t kDeciles = 9;
  const Collectives collectives = collectives_of(data);
  const std::int64_t steps = collectives.empty() ? 0 : std::min(kDeciles, data.recorded_steps);
  CollectiveLog log;
  for (std::int64_t step = 0; step < steps; ++step) {
    double time_ns = 0;
    for (const Statistics& calls : std::views::values(collectives)) {
      time_ns += calls.percentile_ns(static_cast<int>(100 * (step + 1) / (steps + 1))) *
                 static_cast<double>(calls.count) / static_cast<double>(data.recorded_steps);
    }
    log.add(
        "", step,
        {.steps = 1, .calls = 1, .time_ns = static_cast<std::int64_t>(std::min(time_ns, 1e15))});
  }
  return log;
}

}  // namespace stepscope::detail
