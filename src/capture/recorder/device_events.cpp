#include "capture/recorder/device_events.h"

#include <ankerl/unordered_dense.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "accounting/nesting.h"
#include "accounting/ordered_events.h"
#include "model/collective_words.h"

namespace stepscope::detail {
namespace {

/// Interns each key once for a cut, and holds it.
class DeviceKeys {
 public:
  explicit DeviceKeys(KeyRegistry& registry) : registry_(&registry) {}

  /// With the call site of `owner`, and for a runtime call its layer and user range. It may be
  /// null.
  const Key* key_for(RangeKind kind, std::string_view name, const Key* owner,
                     const CollectiveArguments* collective = nullptr) {
    const auto [known, is_new] = known_.try_emplace({name, owner, kind, collective});
    if (is_new) {
      KeyContext context{.kind = kind};
      if (owner != nullptr) {
        context.in_validation = owner->in_validation || owner->kind == RangeKind::validation;
        context.owner = kind == RangeKind::runtime ? registry_->context_of(*owner).owner : Owner{};
      }
      words_.reset(name, context);
      if (owner != nullptr && owner->caller != nullptr) {
        words_.add_caller(owner->caller->id);
      }
      add_collective(words_, encode_collective(collective));
      HeldKey key = registry_->intern(words_.words());
      known->second = key.get();
      if (key.use_count() > 0) {
        held->push_back(std::move(key));
      }
    }
    return known->second;
  }

  std::shared_ptr<std::vector<HeldKey>> held = std::make_shared<std::vector<HeldKey>>();
  /// Of the runtime calls that a collective made. As in torch's traces, their work names it.
  ankerl::unordered_dense::map<const EventRecord*, const CollectiveArguments*> collectives;

 private:
  KeyRegistry* registry_;
  KeyWords words_;
  ankerl::unordered_dense::map<
      std::tuple<std::string_view, const Key*, RangeKind, const CollectiveArguments*>, const Key*>
      known_;
};

/// Gives each runtime call the layer of the range that it is in.
class CallOwners final : public CallSink {
 public:
  CallOwners(std::span<EventRecord> calls, DeviceKeys& keys) : calls_(calls), keys_(&keys) {}

  CallId begin(const EventRecord& range, Parent parent) override {
    if (!calls_.empty() && &range == calls_.data()) {
      const Key* owner = parent.id != kNoCall ? seen_[parent.id] : nullptr;
      calls_.front().key = keys_->key_for(RangeKind::runtime, range.key->name, owner);
      if (owner != nullptr && owner->collective) {
        keys_->collectives[&range] = owner->collective.get();
      }
      calls_ = calls_.subspan(1);
    }
    seen_.push_back(range.key);
    return static_cast<CallId>(seen_.size() - 1);
  }
  void count(CallId /*call*/, const CallFigures& /*figures*/) override {}
  void add_self_time(CallId /*call*/, std::int64_t /*time_ns*/) override {}

 private:
  std::span<EventRecord> calls_;
  DeviceKeys* keys_;
  std::vector<const Key*> seen_;
};

/// Two clocks never quite agree, so a call is moved inside the operator that is known to have made
/// it: of those that began at that time, the innermost.
void move_inside_operator(RuntimeCall& call, std::span<const EventRecord> ranges) {
  const auto makers =
      std::ranges::equal_range(ranges, call.operator_start_ns, {}, &EventRecord::start_ns);
  for (const EventRecord& maker : std::views::reverse(makers)) {
    if (is_operator_or_user_range(maker.key->kind) && !maker.async) {
      const std::int64_t first_ns = std::min(maker.start_ns + 1, maker.end_ns);
      const std::int64_t length_ns = std::min(call.end_ns - call.start_ns, maker.end_ns - first_ns);
      call.start_ns = std::clamp(call.start_ns, first_ns, maker.end_ns - length_ns);
      call.end_ns = call.start_ns + length_ns;
      return;
    }
  }
}

using Launches = ankerl::unordered_dense::map<std::int64_t, HostCall>;

EventRun make_calls(const SealedThread& thread, std::span<RuntimeCall> calls, DeviceKeys& keys,
                    Launches& launches) {
  for (RuntimeCall& call : calls) {
    move_inside_operator(call, thread.ranges);
  }
  std::ranges::stable_sort(
      calls, {}, [](const RuntimeCall& call) { return std::pair(call.start_ns, -call.end_ns); });
  const auto storage =
      std::make_shared<std::pair<std::vector<EventRecord>, std::shared_ptr<const void>>>();
  storage->second = keys.held;
  std::vector<EventRecord>& events = storage->first;
  events.reserve(calls.size());  // Launches point into it.
  for (const RuntimeCall& call : calls) {
    events.push_back({.key = keys.key_for(RangeKind::runtime, call.name, nullptr),
                      .start_ns = call.start_ns,
                      .end_ns = call.end_ns});
    launches.try_emplace(call.correlation, HostCall{&events.back(), call.thread});
  }
  CallOwners owners(events, keys);
  Nesting().add({.begun = in_order_of_start(thread.ranges, events)}, owners);
  return {.thread = thread.thread, .storage = storage, .events = events, .charge = {}};
}

}  // namespace

DeviceEvents make_device_events(SealedCut& cut, DeviceRecords records, KeyRegistry& keys) {
  DeviceKeys own_keys(keys);
  DeviceEvents events{.keys = own_keys.held};
  Launches launches;
  std::ranges::stable_sort(records.calls, {}, &RuntimeCall::thread);
  for (auto first = records.calls.begin(); first != records.calls.end();) {
    const std::int64_t id = first->thread;
    const auto last =
        std::ranges::upper_bound(first, records.calls.end(), id, {}, &RuntimeCall::thread);
    auto thread =
        std::ranges::find(cut.threads, id, [](const auto& each) { return each.thread->id; });
    if (thread == cut.threads.end()) {
      thread = cut.threads.insert(
          thread, {.thread = std::make_shared<ThreadInfo>(ThreadInfo{.id = id}), .is_last = true});
    }
    events.calls.push_back(
        make_calls(*thread, {std::exchange(first, last), last}, own_keys, launches));
  }

  std::ranges::stable_sort(records.work, {}, &LaunchedWork::start_ns);
  for (const LaunchedWork& work : records.work) {
    const HostCall launch = launches[work.correlation];
    const Key* owner = launch.record != nullptr ? launch.record->key : nullptr;
    const auto found = own_keys.collectives.find(launch.record);
    const auto* collective = found != own_keys.collectives.end() ? found->second : nullptr;
    events.work.push_back({.key = own_keys.key_for(work.kind, work.name, owner, collective),
                           .start_ns = work.start_ns,
                           .end_ns = work.end_ns,
                           .stream = work.stream,
                           .launch = launch,
                           .bytes = work.bytes});
  }
  find_covered_work(events.work);

  const auto host_end = std::ssize(cut.allocations);
  cut.allocations.insert(cut.allocations.end(), records.allocations.begin(),
                         records.allocations.end());
  std::ranges::inplace_merge(cut.allocations, cut.allocations.begin() + host_end, {},
                             &AllocationRecord::time_ns);
  return events;
}

}  // namespace stepscope::detail
