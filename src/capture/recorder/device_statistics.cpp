#include "capture/recorder/device_statistics.h"

#include <algorithm>
#include <ranges>

namespace stepscope::detail {
namespace {

bool changes_anything(const StatisticsEntry& change) {
  return change.statistics.count != 0 || change.statistics.self_ns != 0 ||
         change.device_ns.total != 0 || change.device_memory.total != 0 ||
         change.device_memory.self != 0;
}

/// A node as its thread counted it, knowing of no runtime calls.
struct HostView {
  std::uint32_t child_count = 0;
  std::int64_t children_ns = 0;
  NodeIndex counted_in = kNoNode;  ///< Itself, or the outermost call that it was folded into.
};

std::vector<HostView> host_views(const CallTree& tree, const CallThread& thread) {
  std::vector<HostView> views(thread.end - thread.begin);
  for (const NodeIndex index : thread.indices()) {
    if (const CallNode& node = tree.nodes[index];
        node.parent != kNoNode && node.kind() != RangeKind::runtime) {
      ++views[node.parent - thread.begin].child_count;
      views[node.parent - thread.begin].children_ns += node.duration_ns();
    }
  }
  for (const NodeIndex index : thread.indices()) {
    const CallNode& node = tree.nodes[index];
    const bool was_folded = node.parent != kNoNode &&
                            views[node.parent - thread.begin].child_count == 1 &&
                            can_fold(node, tree.nodes[node.parent]);
    views[index - thread.begin].counted_in =
        was_folded ? views[node.parent - thread.begin].counted_in : index;
  }
  return views;
}

}  // namespace

std::vector<StatisticsEntry> DeviceStatistics::add(const JoinedStep& step) {
  entries_.clear();
  const CallAmounts amounts = measure_calls(step.data, step.tree);
  for (const CallThread& thread : step.tree.threads) {
    add_calls(step, amounts, thread);
  }
  add_work(step);
  if (step.data.run.has_memory) {
    add_unowned_memory(amounts);
    memory_.add(step.data.segments, step.tree, step.keys);
  }
  std::vector<StatisticsEntry> entries;
  std::ranges::move(std::views::values(entries_), std::back_inserter(entries));
  return entries;
}

/// A launch beside an only child of the same name keeps the child from folding. The thread has
/// folded it already, so it is counted here.
void DeviceStatistics::add_calls(const JoinedStep& step, const CallAmounts& amounts,
                                 const CallThread& thread) {
  const std::vector<HostView> views = host_views(step.tree, thread);
  std::vector<std::int64_t> counted_self_ns(views.size());
  for (const NodeIndex index : thread.indices()) {
    const CallNode& node = step.tree.nodes[index];
    const HostView& view = views[index - thread.begin];
    counted_self_ns[view.counted_in - thread.begin] +=
        node.record->async ? 0 : std::max<std::int64_t>(node.duration_ns() - view.children_ns, 0);
  }
  for (const NodeIndex index : thread.indices()) {
    const CallNode& node = step.tree.nodes[index];
    if (node.folded) {
      continue;
    }
    StatisticsEntry change{.device_ns = amounts.device_ns[index],
                           .device_memory = amounts.device_memory[index]};
    if (node.kind() == RangeKind::runtime || views[index - thread.begin].counted_in != index) {
      StatisticsEntry& own = entry(step.keys[index], thread.info);
      own.statistics.add(node.total_ns(), node.self_ns());
    } else {
      change.statistics.self_ns = node.self_ns() - counted_self_ns[index - thread.begin];
    }
    if (changes_anything(change)) {
      add_figures(entry(step.keys[index], thread.info), change);
    }
  }
}

void DeviceStatistics::add_work(const JoinedStep& step) {
  for (const DeviceWork& work : step.data.device.work) {
    std::shared_ptr<const ThreadInfo>& stream = streams_[work.stream];
    if (!stream) {
      stream = std::make_shared<ThreadInfo>(describe_stream(work.stream));
    }
    count_work(entry(work.key, stream), work);
  }
}

void DeviceStatistics::add_unowned_memory(const CallAmounts& amounts) {
  KeyWords words;
  words.reset(kMemoryName, {.top_level = true});
  memory_key_ = keys_->intern(words.words());
  for (const AllocationRecord* allocation : amounts.unowned_allocations) {
    StatisticsEntry& unowned = entry(
        memory_key_.get(), std::make_shared<ThreadInfo>(ThreadInfo{.id = allocation->thread}));
    unowned.statistics.add(0, 0);
    unowned.device_memory += figures_of_block(allocation->bytes).net;
  }
}

StatisticsEntry& DeviceStatistics::entry(const Key* key,
                                         const std::shared_ptr<const ThreadInfo>& thread) {
  return entries_.try_emplace({key, thread->id}, StatisticsEntry{.key = key, .thread = thread})
      .first->second;
}

}  // namespace stepscope::detail
