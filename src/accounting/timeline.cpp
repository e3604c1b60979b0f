#include "accounting/timeline.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "accounting/loader_threads.h"
#include "model/range_names.h"
#include "model/roles.h"

namespace stepscope::detail {
namespace {

void sort_by_start(std::vector<NodeIndex>& indices, const CallTree& tree) {
  const auto start_of = [&](NodeIndex index) { return tree.nodes[index].record->start_ns; };
  if (!std::ranges::is_sorted(indices, {}, start_of)) {
    std::ranges::stable_sort(indices, {}, start_of);
  }
}

struct HostLists {
  IntervalList validation, data_waits, runtime_calls, collectives, work, operators;
};

void gather_thread(Timeline& timeline, const CallThread& thread, HostLists& lists) {
  for (const EventRecord* span : thread.phases) {
    if (!span->key->in_validation) {
      (is_data_wait(*span->key) ? lists.data_waits : lists.work).add(interval_of(*span));
    }
  }
  std::int64_t operator_end_ns = std::numeric_limits<std::int64_t>::min();
  for (const NodeIndex index : thread.indices()) {
    const CallNode& node = timeline.tree.nodes[index];
    const Interval interval = interval_of(*node.record);
    if (node.kind() == RangeKind::runtime) {
      lists.runtime_calls.add(interval);
    } else if (node.kind() == RangeKind::validation) {
      lists.validation.add(interval);
    } else if (!is_operator_or_user_range(node.kind())) {
      continue;
    } else if (is_collective_range(node.key())) {
      lists.collectives.add(interval);
      timeline.collective_ranges.push_back(index);
    } else if (is_data_wait(node.key())) {
      lists.data_waits.add(interval);
    } else {
      lists.work.add(interval);
      if (node.kind() == RangeKind::op && !node.record->async &&
          interval.start_ns >= operator_end_ns) {
        operator_end_ns = interval.end_ns;
        timeline.outer_operators.push_back(index);
        lists.operators.add(interval);
      }
    }
  }
}

/// A collective's range is async, so it is no node's parent.
void find_collective_work(Timeline& timeline) {
  std::map<std::int64_t, std::vector<NodeIndex>> ranges_by_thread;
  for (const NodeIndex range : timeline.collective_ranges) {
    ranges_by_thread[timeline.tree.thread_of(range).info->id].push_back(range);
  }
  const auto record_of = [&](NodeIndex index) { return timeline.tree.nodes[index].record; };
  std::unordered_map<const Key*, bool> named;
  for (const DeviceWork& work : timeline.work()) {
    const auto [verdict, is_new] = named.try_emplace(work.key);
    if (is_new) {
      verdict->second =
          work.key->kind == RangeKind::kernel && is_collective_kernel_name(work.key->name);
    }
    timeline.named_collective.push_back(verdict->second);

    NodeIndex& launching = timeline.launching_collective.emplace_back(kNoNode);
    if (const EventRecord* launch = work.launch.record) {
      const std::vector<NodeIndex>& ranges = ranges_by_thread[work.launch.thread];
      const auto next =
          std::ranges::upper_bound(ranges, launch->start_ns, {},
                                   [&](NodeIndex range) { return record_of(range)->start_ns; });
      if (next != ranges.begin() && record_of(*std::prev(next))->end_ns >= launch->end_ns) {
        launching = *std::prev(next);
      }
    }
  }
}

TimeSet find_untraced(const Timeline& timeline) {
  IntervalList gaps;
  for (std::size_t index = 1; index < timeline.steps.size() && !timeline.steps[index].is_request;
       ++index) {
    const Step& before = timeline.steps[index - 1];
    const Step& after = timeline.steps[index];
    if (before.number && after.number != before.number.value_or(0) + 1) {
      gaps.add({.start_ns = before.window.end_ns, .end_ns = after.host.start_ns});
    }
  }
  const TimeSet between(std::move(gaps));
  IntervalList work;
  for (std::size_t index = 0; !between.intervals().empty() && index < timeline.work().size();
       ++index) {
    work.add(interval_of(timeline.work()[index]));
  }
  return between - TimeSet(std::move(work));
}

}  // namespace

Timeline::Timeline(const ProfileData& profile)
    : data(&profile),
      tree(build_call_tree(profile)),
      steps(find_steps(profile, tree)),
      untraced(find_untraced(*this)) {
  const std::set<std::int64_t> loaders = find_loader_threads(profile);
  HostLists lists;
  for (const CallThread& thread : tree.threads) {
    if (!loaders.contains(thread.info->id)) {
      step_threads.push_back(&thread);
      gather_thread(*this, thread, lists);
    }
  }
  sort_by_start(outer_operators, tree);
  sort_by_start(collective_ranges, tree);
  validation = TimeSet(std::move(lists.validation));
  data_waits = TimeSet(std::move(lists.data_waits));
  runtime_calls = TimeSet(std::move(lists.runtime_calls));
  host_collectives = TimeSet(std::move(lists.collectives));
  host_work = TimeSet(std::move(lists.work));
  exposed_collectives = host_collectives - TimeSet(std::move(lists.operators));
  find_collective_work(*this);
}

}  // namespace stepscope::detail
