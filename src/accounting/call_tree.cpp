#include "accounting/call_tree.h"

#include <algorithm>

#include "accounting/accounting.h"
#include "accounting/batch_cutter.h"

namespace stepscope::detail {
namespace {

auto place_of(const CallNode& node) {
  return outer_first(node.record);
}

class TreeBuilder final : public CallSink {
 public:
  explicit TreeBuilder(CallTree& tree) : tree_(&tree) {}

  CallId begin(const EventRecord& range, Parent parent) override {
    std::vector<CallNode>& nodes = tree_->nodes;
    if (range.key->kind == RangeKind::phase) {
      tree_->threads.back().phases.push_back(&range);
      return kNoCall;
    }
    // A range that turned out to be async is nobody's parent after all.
    NodeIndex outer = parent.id;
    while (outer != kNoNode &&
           (nodes[outer].record->async || nodes[outer].record->end_ns < range.end_ns)) {
      outer = nodes[outer].parent;
    }
    const CallNode round = outer != kNoNode ? nodes[outer] : CallNode();
    nodes.push_back(
        {.record = &range,
         .parent = outer,
         .in_validation = round.in_validation || range.key->kind == RangeKind::validation,
         .outside_steps = round.outside_steps || range.key->kind == RangeKind::outside});
    return static_cast<CallId>(nodes.size() - 1);
  }

  void count(CallId call, const CallFigures& figures) override {
    if (call == kNoCall) {
      return;
    }
    CallNode& node = tree_->nodes[call];
    node.folded = false;
    node.total_ns = figures.total_ns;
    node.self_ns = figures.self_ns;
    node.parent = node.record->async ? kNoNode : node.parent;
    if (figures.resources != nullptr && !tree_->resources.empty()) {
      tree_->resources[call] = *figures.resources;
    }
    if (figures.step_time != nullptr) {
      tree_->step_times[node.record] = *figures.step_time;
    }
  }

  void add_self_time(CallId call, std::int64_t time_ns) override {
    tree_->nodes[call].self_ns += time_ns;
  }

 private:
  CallTree* tree_;
};

/// `hint` is the last one found, which is usually a few nodes before.
NodeIndex find_node(const CallTree& tree, const HostCall& call, NodeIndex hint) {
  constexpr std::size_t kNearby = 32;
  for (std::size_t index = hint; index < std::min(hint + kNearby, tree.nodes.size()); ++index) {
    if (tree.nodes[index].record == call.record) {
      return static_cast<NodeIndex>(index);
    }
  }
  const auto thread = std::ranges::lower_bound(tree.threads, call.thread, {},
                                               [](const auto& each) { return each.info->id; });
  if (call.record == nullptr || thread == tree.threads.end()) {
    return kNoNode;
  }
  const auto end = tree.nodes.begin() + thread->end;
  const auto first = std::ranges::lower_bound(tree.nodes.begin() + thread->begin, end,
                                              outer_first(call.record), {}, place_of);
  const auto node = std::ranges::find(first, end, call.record, &CallNode::record);
  return node == end ? kNoNode : static_cast<NodeIndex>(node - tree.nodes.begin());
}

}  // namespace

NodeIndex CallTree::owner_of(NodeIndex launch) const {
  while (launch != kNoNode && nodes[launch].kind() == RangeKind::runtime) {
    launch = nodes[launch].parent;
  }
  return launch;
}

const CallThread& CallTree::thread_of(NodeIndex node) const {
  return *std::ranges::upper_bound(threads, node, {}, &CallThread::end);
}

std::vector<NodeIndex> CallTree::outermost_operators() const {
  std::vector<NodeIndex> outermost;
  outermost.reserve(nodes.size());
  for (const CallNode& node : nodes) {
    const NodeIndex outer = node.parent != kNoNode ? outermost[node.parent] : kNoNode;
    const bool is_first = outer == kNoNode && node.kind() == RangeKind::op;
    outermost.push_back(is_first ? static_cast<NodeIndex>(outermost.size()) : outer);
  }
  return outermost;
}

CallTree build_call_tree(const ProfileData& data, WithResources wanted) {
  const bool as_torch = data.run.source == Source::torch_trace;
  CallTree tree{.events = order_events(data.segments)};
  std::size_t count = 0;
  for (const OrderedThread& thread : tree.events) {
    count += thread.events.size();
  }
  tree.nodes.reserve(count);

  AllocationsByThread allocations;
  LaunchTimes launches;
  if (wanted == WithResources::yes) {
    for (const auto& segment : data.segments) {
      add_allocations(allocations, segment->allocations, as_torch);
    }
    for (std::vector<const AllocationRecord*>& list : std::views::values(allocations)) {
      std::ranges::stable_sort(list, {}, &AllocationRecord::time_ns);
    }
    for (const DeviceWork& work : data.device.work) {
      launches[work.launch.record] += work.self_ns();
    }
    tree.resources.resize(allocations.empty() && launches.empty() ? 0 : count);
  }

  const std::vector<Step> steps = find_steps(data, tree.events);
  TreeBuilder builder(tree);
  for (const OrderedThread& thread : tree.events) {
    tree.threads.push_back(
        {.info = thread.info, .begin = static_cast<NodeIndex>(tree.nodes.size())});
    Nesting nesting(as_torch);
    std::span rest(allocations[as_torch ? 0 : thread.info->id]);
    for_each_batch({&thread, 1}, steps, [&](const Batch& batch) {
      const auto later =
          std::ranges::lower_bound(rest, batch.time.end_ns, {}, &AllocationRecord::time_ns);
      const std::span own(rest.begin(), later);
      rest = {later, rest.end()};
      for (const ThreadRecords& records : batch.threads) {
        nesting.add({.continued = records.continued,
                     .begun = records.begun,
                     .allocations = own,
                     .launches = &launches,
                     .horizon_ns = batch.horizon_ns,
                     .complete_until_ns = batch.complete_until_ns},
                    builder);
      }
    });
    tree.threads.back().end = static_cast<NodeIndex>(tree.nodes.size());
  }
  tree.launches.reserve(data.device.work.size());
  for (const DeviceWork& work : data.device.work) {
    tree.launches.push_back(
        find_node(tree, work.launch, tree.launches.empty() ? 0 : tree.launches.back()));
  }
  return tree;
}

}  // namespace stepscope::detail
