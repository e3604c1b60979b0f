#include <algorithm>

#include "analysis/analyses.h"
#include "analysis/by_name.h"

namespace stepscope::detail {
namespace {

/// Pairs of an outermost operator and the index of work that it launched, in order of both.
std::vector<std::pair<NodeIndex, std::size_t>> work_by_operator(const Timeline& timeline) {
  std::vector<std::pair<NodeIndex, std::size_t>> pairs;
  const std::vector<NodeIndex> outermost = timeline.tree.outermost_operators();
  for (std::size_t index = 0; index < timeline.work().size(); ++index) {
    const NodeIndex launch = timeline.tree.launches[index];
    if (launch != kNoNode && outermost[launch] != kNoNode) {
      pairs.emplace_back(outermost[launch], index);
    }
  }
  std::ranges::sort(pairs);
  return pairs;
}

}  // namespace

std::vector<SequenceAnalysis> analyze_sequences(const Timeline& timeline) {
  struct Sums {
    std::size_t row = 0;
    std::int64_t device_ns = 0;
    std::int64_t host_ns = 0;
  };
  // Kernels' names are long, so a pattern is a list of one address for each name.
  ByName<const std::string*> spellings;
  const auto name_of = [&](const Key& key) {
    const std::string*& name = spellings[key];
    return name = name != nullptr ? name : &key.name;
  };
  std::map<std::vector<const std::string*>, Sums> patterns;
  std::vector<SequenceAnalysis> sequences;
  std::vector<const std::string*> pattern;

  const auto pairs = work_by_operator(timeline);
  for (auto next = pairs.begin(); next != pairs.end();) {
    const NodeIndex op = next->first;
    const CallNode& call = timeline.tree.nodes[op];
    std::int64_t device_ns = 0;
    pattern.assign(1, name_of(call.key()));
    for (; next != pairs.end() && next->first == op; ++next) {
      pattern.push_back(name_of(*timeline.work()[next->second].key));
      device_ns += timeline.work()[next->second].self_ns();
    }
    if (pattern.size() < 3) {
      continue;  // One kernel is no sequence.
    }
    const auto [place, is_new] = patterns.try_emplace(pattern, Sums{.row = sequences.size()});
    if (is_new) {
      sequences.push_back({.op = call.key().name});
      std::transform(pattern.begin() + 1, pattern.end(),
                     std::back_inserter(sequences.back().kernels),
                     [](const std::string* name) { return *name; });
    }
    Sums& sums = place->second;
    SequenceAnalysis& row = sequences[sums.row];
    ++row.count;
    row.device_us = to_microseconds(sums.device_ns += device_ns);
    row.host_us = to_microseconds(sums.host_ns += call.duration_ns());
  }
  sort_largest_first(sequences, &SequenceAnalysis::device_us);
  return sequences;
}

}  // namespace stepscope::detail
