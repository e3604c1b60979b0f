#include "profile/event_tree.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <unordered_map>

namespace stepscope::detail {
namespace {

constexpr std::size_t kNoNode = std::numeric_limits<std::size_t>::max();

struct Node {
  const EventRecord* record = nullptr;
  const Segment* segment = nullptr;
  std::int64_t thread = 0;
  std::size_t parent = kNoNode;
  std::size_t child_count = 0;
  std::int64_t children_ns = 0;
  std::int64_t aside_ns = 0;  ///< In hooks, validation passes and compilation, at any depth.
  std::int64_t compilation_ns = 0;
  std::int64_t bytes = 0;
  std::int64_t children_bytes = 0;
  bool folded = false;

  [[nodiscard]] const Key& key() const { return *record->key; }
  [[nodiscard]] std::int64_t duration_ns() const { return record->end_ns - record->start_ns; }
};

/// Parents come before their children.
std::vector<Node> nodes_by_start(const Segments& segments) {
  std::vector<Node> nodes;
  for (const auto& segment : segments) {
    for (const EventRun& run : segment->runs) {
      for (const EventRecord& record : run.events) {
        if (record.key->kind != RangeKind::phase && record.key->kind != RangeKind::frame) {
          nodes.push_back({.record = &record, .segment = segment.get(), .thread = run.thread->id});
        }
      }
    }
  }
  // Of two ranges with the same times, the one recorded later is the outer one.
  std::ranges::reverse(nodes);
  std::ranges::stable_sort(nodes, {}, [](const Node& node) {
    return std::pair(node.record->start_ns, -node.record->end_ns);
  });
  return nodes;
}

void find_parents(std::vector<Node>& nodes) {
  std::unordered_map<std::int64_t, std::vector<std::size_t>> open_by_thread;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    Node& node = nodes[index];
    if (node.record->async) {
      continue;
    }
    std::vector<std::size_t>& open = open_by_thread[node.thread];
    while (!open.empty() && nodes[open.back()].record->end_ns < node.record->end_ns) {
      open.pop_back();
    }
    if (!open.empty()) {
      node.parent = open.back();
      ++nodes[node.parent].child_count;
    }
    open.push_back(index);
  }
}

void add_allocations(std::vector<Node>& nodes, const Segments& segments) {
  using Running = std::pair<std::int64_t, std::int64_t>;  // A time, and the net bytes up to it.
  std::unordered_map<std::int64_t, std::vector<Running>> by_thread;
  for (const auto& segment : segments) {
    for (const AllocationRecord& allocation : segment->allocations) {
      std::vector<Running>& sums = by_thread[allocation.thread];
      sums.emplace_back(allocation.time_ns,
                        allocation.bytes + (sums.empty() ? 0 : sums.back().second));
    }
  }
  for (Node& node : nodes) {
    const std::vector<Running>& sums = by_thread[node.thread];
    const auto before = [&](std::int64_t time_ns) {
      const auto next = std::ranges::lower_bound(sums, time_ns, {}, &Running::first);
      return next == sums.begin() ? 0 : std::prev(next)->second;
    };
    node.bytes = before(node.record->end_ns) - before(node.record->start_ns);
  }
}

/// Children first, so that a chain of only children with one name folds all the way up.
void fold_and_sum(std::vector<Node>& nodes) {
  for (Node& node : std::views::reverse(nodes)) {
    if (node.parent == kNoNode) {
      continue;
    }
    Node& parent = nodes[node.parent];
    node.folded = parent.child_count == 1 && node.key().kind <= RangeKind::user &&
                  parent.key().kind <= RangeKind::user && node.key().name == parent.key().name &&
                  node.key().name != kOverflowName;
    parent.children_ns += node.folded ? node.children_ns : node.duration_ns();
    parent.aside_ns += is_aside(node.key().kind) ? node.duration_ns() : node.aside_ns;
    parent.compilation_ns +=
        node.key().kind == RangeKind::compilation ? node.duration_ns() : node.compilation_ns;
    parent.children_bytes += node.folded ? node.children_bytes : node.bytes;
  }
}

Event make_event(const Node& node, const ProfileData& data) {
  const EventRecord& record = *node.record;
  const bool is_step = node.key().kind == RangeKind::step;
  const std::int64_t self_ns = std::max<std::int64_t>(node.duration_ns() - node.children_ns, 0);
  Event event{.name = row_name(node.key(), data.recorded_steps > 0),
              .is_user_annotation = node.key().kind != RangeKind::op,
              .is_async = record.async != 0,
              .thread = node.thread,
              .step = node.segment->step,
              .sequence_nr = is_step ? -1 : std::int64_t{record.sequence},
              .start = to_microseconds(record.start_ns - data.run.start_ns),
              .end = to_microseconds(record.end_ns - data.run.start_ns),
              .cpu_time_total = to_microseconds(node.duration_ns() -
                                                (is_step ? node.aside_ns : node.compilation_ns)),
              .self_cpu_time_total = record.async ? 0 : to_microseconds(self_ns),
              .stack = node.key().stack(),
              .cpu_memory_usage = node.bytes,
              .self_cpu_memory_usage = is_step ? 0 : node.bytes - node.children_bytes};
  for (const Input& input : node.key().inputs) {
    event.input_shapes.push_back(input.shape);
    event.input_dtypes.push_back(input.type);
  }
  return event;
}

}  // namespace

std::shared_ptr<const EventTree> build_event_tree(const ProfileData& data,
                                                  const EventOptions& options) {
  std::vector<Node> nodes = nodes_by_start(data.segments);
  find_parents(nodes);
  if (data.run.has_memory) {
    add_allocations(nodes, data.segments);
  }
  fold_and_sum(nodes);

  const auto is_shown = [&](const Node& node) {
    return !node.folded && is_in_tables(node.key(), data.run, options.include_validation);
  };
  const auto tree = std::make_shared<EventTree>();
  // Reserved in full, because events point at each other.
  tree->events.reserve(static_cast<std::size_t>(std::ranges::count_if(nodes, is_shown)));

  // For each node, the event that its children hang from.
  std::vector<Event*> hosts(nodes.size(), nullptr);
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    const Node& node = nodes[index];
    Event* parent = node.parent == kNoNode ? nullptr : hosts[node.parent];
    if (!is_shown(node)) {
      hosts[index] = is_aside(node.key().kind) ? nullptr : parent;
      continue;
    }
    Event& event = tree->events.emplace_back(make_event(node, data));
    tree->top_level.push_back(parent == nullptr || parent->name == kStepName);
    event.cpu_parent = parent;
    if (parent != nullptr) {
      parent->cpu_children.push_back(&event);
    }
    hosts[index] = &event;
  }

  tree->has_shapes = data.run.has_shapes;
  tree->has_memory = data.run.has_memory;
  tree->footer =
      make_footer(data, options.include_validation, !tree->events.empty() || !data.run.has_events);
  if (!data.run.has_events) {
    tree->footer.warnings.emplace_back(
        "no single events were kept, because max_event_bytes is 0; raise it, or use "
        "key_averages()");
  }
  return tree;
}

}  // namespace stepscope::detail
