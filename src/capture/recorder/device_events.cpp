#include "capture/recorder/device_events.h"

#include <algorithm>
#include <utility>

#include "profile/call_stages.h"

namespace stepscope::detail {
namespace {

/// One thread's events, by start. Of two that start together, the inner one.
using EventsByStart = std::unordered_map<std::int64_t, const EventRecord*>;

std::shared_ptr<const ThreadInfo> index_thread(const Segment& segment, std::int64_t id,
                                               EventsByStart& events) {
  std::shared_ptr<const ThreadInfo> thread;
  for (const EventRun& run : segment.runs) {
    if (run.thread->id != id) {
      continue;
    }
    thread = run.thread;
    for (const EventRecord& event : run.events) {
      if (event.key->kind <= RangeKind::user && !event.async) {
        events.try_emplace(event.start_ns, &event);
      }
    }
  }
  return thread ? thread : std::make_shared<ThreadInfo>(ThreadInfo{.id = id});
}

/// Two clocks never quite agree, so a call is moved inside the operator that is known to have
/// made it.
void move_inside(RuntimeCall& call, const EventRecord& maker) {
  const std::int64_t first_ns = std::min(maker.start_ns + 1, maker.end_ns);
  const std::int64_t length_ns = std::min(call.end_ns - call.start_ns, maker.end_ns - first_ns);
  call.start_ns = std::clamp(call.start_ns, first_ns, maker.end_ns - length_ns);
  call.end_ns = call.start_ns + length_ns;
}

/// Points to `events`, and keeps `keys` alive with them.
template <class Events>
std::shared_ptr<const Events> with_keys(std::shared_ptr<Events> events,
                                        std::shared_ptr<const void> keys) {
  const auto both = std::make_shared<std::pair<decltype(events), decltype(keys)>>(std::move(events),
                                                                                  std::move(keys));
  return {both, both->first.get()};
}

bool is_under_validation(const CallTree& tree, NodeIndex launch) {
  return launch != kNoNode && tree.nodes[launch].key().in_validation;
}

}  // namespace

JoinedStep DeviceEvents::join(Segment segment, DeviceRecords own) {
  held_ = std::make_shared<HeldKeys>();
  staged_.clear();
  Launches launches;
  const std::vector<CallEvents> calls = add_calls(segment, std::move(own.calls), launches);
  JoinedStep step{.segment = std::make_shared<Segment>(std::move(segment))};
  Segment& joined = *step.segment;

  std::ranges::stable_sort(own.work, {}, &LaunchedWork::start_ns);
  std::vector<DeviceWork>& events = step.data.device.work;
  for (const LaunchedWork& work : own.work) {
    events.push_back({.start_ns = work.start_ns,
                      .end_ns = work.end_ns,
                      .stream = work.stream,
                      .launch = launches[work.correlation],
                      .bytes = work.bytes});
  }
  step.data.run.has_memory = !own.allocations.empty();
  step.data.segments = {std::make_shared<Segment>(
      Segment{.step = joined.step, .runs = joined.runs, .allocations = own.allocations})};
  step.tree = build_call_tree(step.data);
  find_keys(step, calls);
  for (std::size_t index = 0; index < events.size(); ++index) {
    events[index].key = key_for(own.work[index].kind, own.work[index].name, nullptr,
                                is_under_validation(step.tree, step.tree.launches[index]));
  }

  joined.device_work = with_keys(std::make_shared<std::vector<DeviceWork>>(events), held_);
  for (const HeldKey& key : *held_) {
    joined.device_bytes += bytes_of(*key);
  }
  joined.device_bytes += events.size() * sizeof(DeviceWork);
  const auto host_end = std::ssize(joined.allocations);
  joined.allocations.insert(joined.allocations.end(), own.allocations.begin(),
                            own.allocations.end());
  std::ranges::inplace_merge(joined.allocations, joined.allocations.begin() + host_end, {},
                             &AllocationRecord::time_ns);
  return step;
}

std::vector<DeviceEvents::CallEvents> DeviceEvents::add_calls(Segment& segment,
                                                              std::vector<RuntimeCall> calls,
                                                              Launches& launches) {
  std::ranges::stable_sort(calls, {}, &RuntimeCall::thread);
  std::vector<CallEvents> added;
  for (auto first = calls.begin(); first != calls.end();) {
    const auto last =
        std::ranges::upper_bound(first, calls.end(), first->thread, {}, &RuntimeCall::thread);
    EventsByStart operators;
    std::shared_ptr<const ThreadInfo> thread = index_thread(segment, first->thread, operators);
    const CallEvents& events = added.emplace_back(std::make_shared<std::vector<EventRecord>>());
    events->reserve(static_cast<std::size_t>(last - first));  // Launches point into it.
    for (; first != last; ++first) {
      if (const auto maker = operators.find(first->operator_start_ns); maker != operators.end()) {
        move_inside(*first, *maker->second);
      }
      events->push_back({.key = key_for(RangeKind::runtime, first->name, nullptr),
                         .start_ns = first->start_ns,
                         .end_ns = first->end_ns,
                         .sequence = -1,
                         .forward_thread = 0,
                         .async = 0});
      launches.try_emplace(first->correlation, HostCall{&events->back(), first->thread});
    }
    segment.device_bytes += events->size() * sizeof(EventRecord);
    segment.runs.push_back({.thread = std::move(thread),
                            .storage = with_keys(events, held_),
                            .events = *events,
                            .charge = {}});
  }
  return added;
}

/// It also gives each runtime call the phase and layer of its operator.
void DeviceEvents::find_keys(JoinedStep& step, std::span<const CallEvents> calls) {
  const std::vector<Stage> stages = find_stages(step.tree, Source::capture);
  std::unordered_map<const EventRecord*, const Key*> call_keys;
  step.keys.reserve(step.tree.nodes.size());
  for (const CallNode& node : step.tree.nodes) {
    if (node.kind() != RangeKind::runtime) {
      step.keys.push_back(staged(node.key(), stages[step.keys.size()]));
      continue;
    }
    const Key* owner = node.parent != kNoNode ? step.keys[node.parent] : nullptr;
    step.keys.push_back(call_keys[node.record] = key_for(node.kind(), node.key().name, owner));
  }
  for (const CallEvents& events : calls) {
    for (EventRecord& event : *events) {
      event.key = call_keys.at(&event);
    }
  }
}

/// An event has the key from before its phase was inferred, and its statistics the one from after.
const Key* DeviceEvents::staged(const Key& key, Stage stage) {
  if (stage == Stage::none || !key.phase.empty()) {
    return &key;
  }
  const auto [known, is_new] = staged_.try_emplace({&key, stage});
  if (is_new) {
    known->second = keep(keys_->with_stage(key, stage));
  }
  return known->second;
}

const Key* DeviceEvents::key_for(RangeKind kind, std::string_view name, const Key* owner,
                                 bool in_validation) {
  KeyContext context{.kind = kind, .in_validation = in_validation, .top_level = true};
  if (owner != nullptr) {
    const KeyContext outer = keys_->context_of(*owner);
    context = {.kind = kind,
               .in_validation = outer.in_validation || owner->kind == RangeKind::validation,
               .top_level = owner->kind == RangeKind::step || is_aside(owner->kind),
               .phase = outer.phase,
               .stage = outer.stage,
               .in_backward = outer.in_backward,
               .owner = outer.owner};
  }
  words_.reset(name, context);
  return keep(keys_->intern(words_.words()));
}

const Key* DeviceEvents::keep(HeldKey key) {
  return key->self.expired() ? key.get() : held_->insert(std::move(key)).first->get();
}

}  // namespace stepscope::detail
