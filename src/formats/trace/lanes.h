#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

namespace stepscope::detail {

template <class T>
using SmallestFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

/// Spreads events over as few lanes as keep them disjoint. Each takes the first lane that is free.
template <class Slice>
std::vector<std::vector<const Slice*>> into_lanes(std::vector<const Slice*> events) {
  std::ranges::stable_sort(events, {}, &Slice::start_ns);
  std::vector<std::vector<const Slice*>> lanes;
  SmallestFirst<std::pair<std::int64_t, std::size_t>> busy_until;
  SmallestFirst<std::size_t> free_lanes;
  for (const Slice* event : events) {
    for (; !busy_until.empty() && busy_until.top().first <= event->start_ns; busy_until.pop()) {
      free_lanes.push(busy_until.top().second);
    }
    if (free_lanes.empty()) {
      free_lanes.push(lanes.size());
      lanes.emplace_back();
    }
    lanes[free_lanes.top()].push_back(event);
    busy_until.emplace(event->end_ns, free_lanes.top());
    free_lanes.pop();
  }
  return lanes;
}

}  // namespace stepscope::detail
