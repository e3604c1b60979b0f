#include "tables/event_tree.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "accounting/call_tree.h"
#include "accounting/steps.h"
#include "model/roles.h"
#include "tables/event_arguments.h"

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

/// The value of `at::RecordScope`. In torch's traces, the engine's range round a backward node has
/// the node's forward thread too, and a node that adds up a gradient has none.
int scope_of(const EventRecord& record) {
  constexpr int kBackwardFunction = 1;
  constexpr int kUserScope = 7;
  if (is_user_annotation(record.key->kind)) {
    return kUserScope;
  }
  const bool is_node =
      role_of(record) == Role::backward_node && !record.key->name.starts_with(kBackwardRangePrefix);
  return is_node ? kBackwardFunction : 0;
}

Event make_event(const ProfileData& data, const CallTree& calls, const StepFinder& steps,
                 NodeIndex index) {
  const Resources used = calls.resources_of(index);
  const CallNode& node = calls.nodes[index];
  const EventRecord& record = *node.record;
  return {.name = row_name(node.key(), data.recorded_steps > 0),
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
          .flops = node.key().work ? std::optional(node.key().work->flops) : std::nullopt,
          .scope = scope_of(record),
          .device_index = data.run.pid};
}

Event make_event(const ProfileData& data, const StepFinder& steps, const DeviceWork& work) {
  const double time = to_microseconds(work.duration_ns());
  const EventRecord* launch = work.launch.record;
  return {
      .name = row_name(*work.key, data.recorded_steps > 0),
      .is_user_annotation = is_user_annotation(work.key->kind),
      .thread = work.stream.stream,
      .step = steps.step_of(launch != nullptr ? *launch : EventRecord{.start_ns = work.start_ns}),
      .start = to_microseconds(work.start_ns - data.run.start_ns),
      .end = to_microseconds(work.end_ns - data.run.start_ns),
      .device_time_total = time,
      .self_device_time_total = time,
      .on_device = true,
      .device_index = work.stream.device};
}

/// In order of start. Work is left out if its launch is.
std::vector<const DeviceWork*> shown_device_work(const ProfileData& data, const CallTree& calls,
                                                 Included included) {
  std::vector<const DeviceWork*> shown;
  for (std::size_t index = 0; index < data.device.work.size(); ++index) {
    const DeviceWork& work = data.device.work[index];
    CallNode launch =
        calls.launches[index] != kNoNode ? calls.nodes[calls.launches[index]] : CallNode();
    launch.folded = false;
    if (is_in_tables(*work.key, data.run, included) &&
        (launch.record == nullptr || launch.is_shown(data.run, included))) {
      shown.push_back(&work);
    }
  }
  for (const DeviceWork& range : data.device.ranges) {
    if (is_in_tables(*range.key, data.run, included)) {
      shown.push_back(&range);
    }
  }
  std::ranges::stable_sort(shown, {}, &DeviceWork::start_ns);
  return shown;
}

/// `hosts` has each node's event or, for one that was folded, the event round it.
void add_kernels(const ProfileData& data, const CallTree& calls, std::span<Event* const> hosts) {
  for (std::size_t index = 0; index < data.device.work.size(); ++index) {
    const DeviceWork& work = data.device.work[index];
    const NodeIndex owner = calls.owner_of(calls.launches[index]);
    if (owner != kNoNode && hosts[owner] != nullptr) {
      hosts[owner]->kernels.push_back({.name = work.key->name,
                                       .device = work.stream.device,
                                       .duration = to_microseconds(work.duration_ns())});
    }
  }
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

  const EventArgumentFiller arguments(data.run, calls);
  const Included included{.validation = options.include_validation};
  const auto is_shown = [&](const CallNode& node) { return node.is_shown(data.run, included); };
  const std::vector<const DeviceWork*> work = options.include_device_work
                                                  ? shown_device_work(data, calls, included)
                                                  : std::vector<const DeviceWork*>();
  const auto tree = std::make_shared<EventTree>();
  // Reserved in full, because events point at each other.
  tree->events.reserve(static_cast<std::size_t>(std::ranges::count_if(calls.nodes, is_shown)) +
                       work.size());
  const auto add = [&](Event event, const Key& key, const Event* parent) -> Event& {
    arguments.fill(event, key);
    event.id = std::ssize(tree->events) + 1;
    event.cpu_parent = parent;
    tree->top_level.push_back(parent == nullptr || parent->name == kStepName);
    return tree->events.emplace_back(std::move(event));
  };
  auto next_work = work.begin();
  const auto add_work_before = [&](std::int64_t time_ns) {
    for (; next_work != work.end() && (*next_work)->start_ns < time_ns; ++next_work) {
      add(make_event(data, steps, **next_work), *(*next_work)->key, nullptr);
    }
  };

  // For each node, the event that its children hang from.
  std::vector<Event*> hosts(calls.nodes.size(), nullptr);
  for (const NodeIndex index : in_order_of_start(calls.nodes)) {
    const CallNode& node = calls.nodes[index];
    Event* parent = node.parent == kNoNode ? nullptr : hosts[node.parent];
    if (!is_shown(node)) {
      hosts[index] = is_aside(node.kind()) ? nullptr : parent;
      continue;
    }
    add_work_before(node.record->start_ns);
    Event& event = add(make_event(data, calls, steps, index), node.key(), parent);
    if (parent != nullptr) {
      parent->cpu_children.push_back(&event);
    }
    hosts[index] = &event;
  }
  add_work_before(INT64_MAX);
  add_kernels(data, calls, hosts);

  tree->has_shapes = data.run.has_shapes;
  tree->has_device_work = !work.empty();
  tree->measures = measures_of(data);
  tree->footer = make_footer(data, included, !tree->events.empty() || !data.run.has_events);
  if (!data.run.has_events) {
    tree->footer.warnings.push_back(std::string("there are no single events, because ") +
                                    why_no_events(data.run) + ", or use key_averages()");
  }
  return tree;
}

}  // namespace stepscope::detail
