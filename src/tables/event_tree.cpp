#include "tables/event_tree.h"

#include <algorithm>
#include <numeric>

#include "accounting/call_tree.h"
#include "accounting/steps.h"

namespace stepscope::detail {
namespace {

/// An event is of the step that it began in.
class StepFinder {
 public:
  StepFinder(const ProfileData& data, const CallTree& calls)
      : steps_(find_steps(data, calls.events)) {
    // A step that is still running has no range yet, but its events are stored under its number.
    const auto& last = data.segments.empty() ? std::nullopt : data.segments.back()->step;
    running_ = !steps_.empty() && steps_.back().number == last ? std::nullopt : last;
  }

  [[nodiscard]] std::optional<std::int64_t> step_of(const EventRecord& event) const {
    const std::optional<std::size_t> index = step_at(steps_, event.start_ns);
    if (index && steps_[*index].number) {
      return steps_[*index].number;
    }
    return index || steps_.empty() || event.start_ns > steps_.back().host.end_ns ? running_
                                                                                 : std::nullopt;
  }

 private:
  std::vector<Step> steps_;
  std::optional<std::int64_t> running_;
};

Event make_event(const ProfileData& data, const CallTree& calls, const StepFinder& steps,
                 NodeIndex index) {
  const Resources used = calls.resources_of(index);
  const CallNode& node = calls.nodes[index];
  const EventRecord& record = *node.record;
  Event event{.name = row_name(node.key(), data.recorded_steps > 0),
              .is_user_annotation = is_user_annotation(node.kind()),
              .is_async = record.async != 0,
              .thread = calls.thread_of(index).info->id,
              .step = steps.step_of(record),
              .sequence_nr = node.kind() == RangeKind::step ? -1 : std::int64_t{record.sequence},
              .start = to_microseconds(record.start_ns - data.run.start_ns),
              .end = to_microseconds(record.end_ns - data.run.start_ns),
              .cpu_time_total = to_microseconds(node.total_ns),
              .self_cpu_time_total = to_microseconds(node.self_ns),
              .stack = node.key().stack(),
              .cpu_memory_usage = used.host_memory.net.total,
              .self_cpu_memory_usage = used.host_memory.net.self,
              .device_time_total = to_microseconds(used.device_ns.total),
              .self_device_time_total = to_microseconds(used.device_ns.self),
              .device_memory_usage = used.device_memory.total,
              .self_device_memory_usage = used.device_memory.self,
              .layer = node.key().layer,
              .flops = node.key().work ? std::optional(node.key().work->flops) : std::nullopt};
  for (const Input& input : node.key().inputs) {
    event.input_shapes.push_back(input.shape);
    event.input_dtypes.push_back(input.type);
  }
  return event;
}

std::vector<NodeIndex> in_order_of_start(const std::vector<CallNode>& nodes) {
  std::vector<NodeIndex> order(nodes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](NodeIndex index) { return outer_first(nodes[index].record); });
  return order;
}

}  // namespace

std::shared_ptr<const EventTree> build_event_tree(const ProfileData& data,
                                                  const EventOptions& options) {
  const CallTree calls = build_call_tree(data, WithResources::yes);
  const StepFinder steps(data, calls);

  const auto is_shown = [&](const CallNode& node) {
    return node.is_shown(data.run, {.validation = options.include_validation});
  };
  const auto tree = std::make_shared<EventTree>();
  // Reserved in full, because events point at each other.
  tree->events.reserve(static_cast<std::size_t>(std::ranges::count_if(calls.nodes, is_shown)));

  // For each node, the event that its children hang from.
  std::vector<Event*> hosts(calls.nodes.size(), nullptr);
  for (const NodeIndex index : in_order_of_start(calls.nodes)) {
    const CallNode& node = calls.nodes[index];
    Event* parent = node.parent == kNoNode ? nullptr : hosts[node.parent];
    if (!is_shown(node)) {
      hosts[index] = is_aside(node.kind()) ? nullptr : parent;
      continue;
    }
    Event& event = tree->events.emplace_back(make_event(data, calls, steps, index));
    tree->top_level.push_back(parent == nullptr || parent->name == kStepName);
    event.cpu_parent = parent;
    if (parent != nullptr) {
      parent->cpu_children.push_back(&event);
    }
    hosts[index] = &event;
  }

  tree->has_shapes = data.run.has_shapes;
  tree->measures = measures_of(data);
  tree->footer = make_footer(data, {.validation = options.include_validation},
                             !tree->events.empty() || !data.run.has_events);
  if (!data.run.has_events) {
    tree->footer.warnings.push_back(std::string("there are no single events, because ") +
                                    why_no_events(data.run) + ", or use key_averages()");
  }
  return tree;
}

}  // namespace stepscope::detail
