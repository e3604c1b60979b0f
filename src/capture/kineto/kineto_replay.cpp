#include "capture/kineto/kineto_replay.h"

#include <ATen/detail/CUDAHooksInterface.h>
#include <torch/csrc/autograd/profiler_kineto.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <set>
#include <stdexcept>
#include <utility>
#include <variant>

#include "capture/kineto/event_kinds.h"
#include "capture/kineto/kineto_callers.h"
#include "capture/models/parameter_map.h"
#include "capture/operators/call_values.h"
#include "capture/operators/collective_call.h"
#include "capture/operators/op_inputs.h"
#include "capture/session/engine.h"
#include "capture/session/process.h"
#include "model/flops/claims.h"
#include "model/flops/formulas.h"

namespace stepscope::detail {
namespace {

using KinetoEvent = KinetoReplay::KinetoEvent;

template <class Event>
concept HasTensorLists = requires(const Event& event) { event.structuredInputShapes(); };

template <class Event>
std::span<const Shape> tensor_list_of(const Event& event, std::size_t input) {
  if constexpr (HasTensorLists<Event>) {
    const auto shapes = event.structuredInputShapes();
    if (input < shapes.size()) {
      if (const auto* list = std::get_if<std::vector<Shape>>(&shapes[input])) {
        return *list;
      }
    }
  }
  return {};
}

void add_call_values(auto& key, const KinetoEvent& event) {
  const auto values = event.concreteInputs();
  // torch can be told to record no values, and then gives none for any input.
  if (values.size() == std::min(event.shapes().size(), event.dtypes().size())) {
    key.add_tensor(kCallValuesTag,
                   call_value_words({values.data(), values.size()}, event.kwinputs()));
  }
}

struct TimedEvent {
  std::variant<const KinetoEvent*, const KinetoFrame*, const KinetoAllocation*> source;
  std::int64_t start_ns;
  std::int64_t end_ns;
};

bool is_range(const KinetoEvent& event, bool with_runtime_calls) {
  const KinetoKind kind = kind_of_activity(event.activityType(), event.deviceType());
  return (kind == KinetoKind::range || (with_runtime_calls && kind == KinetoKind::runtime_call)) &&
         !event.isHiddenEvent();
}

/// Outer ranges come before the ones inside them.
std::vector<TimedEvent> in_order_of_start(const std::vector<KinetoEvent>& events,
                                          const KinetoTree& tree, bool with_runtime_calls) {
  std::vector<TimedEvent> timed;
  timed.reserve(events.size());
  for (const KinetoFrame& frame : tree.frames) {
    timed.push_back({.source = &frame, .start_ns = frame.start_ns, .end_ns = frame.end_ns});
  }
  for (const KinetoEvent& event : events) {
    if (is_range(event, with_runtime_calls)) {
      const bool ended = event.endThreadId() != 0;
      timed.push_back({.source = &event,
                       .start_ns = static_cast<std::int64_t>(event.startNs()),
                       .end_ns = ended ? static_cast<std::int64_t>(event.endNs())
                                       : std::numeric_limits<std::int64_t>::max()});
    }
  }
  for (const KinetoAllocation& allocation : tree.allocations) {
    const std::int64_t time_ns = allocation.record.time_ns;
    timed.push_back({.source = &allocation, .start_ns = time_ns, .end_ns = time_ns});
  }
  std::ranges::stable_sort(
      timed, {}, [](const TimedEvent& event) { return std::pair(event.start_ns, -event.end_ns); });
  return timed;
}

/// The calls that have a formula but leave the count to another.
std::set<const KinetoEvent*> find_uncounted(std::span<const TimedEvent> timed) {
  std::map<std::uint64_t, std::vector<FlopClaim>> threads;
  for (std::size_t index = 0; index < timed.size(); ++index) {
    const auto* event = std::get_if<const KinetoEvent*>(&timed[index].source);
    if (event == nullptr) {
      continue;
    }
    std::vector<Input> inputs;
    const auto types = (*event)->dtypes();
    for (const Shape& shape : (*event)->shapes()) {
      inputs.push_back({.type = inputs.size() < types.size() ? types[inputs.size()] : "",
                        .shape = shape,
                        .list = {}});
    }
    if (const std::optional<Work> work = work_of((*event)->name(), inputs)) {
      threads[(*event)->startThreadId()].push_back(
          {.index = index, .end_ns = timed[index].end_ns, .flops = work->flops});
    }
  }
  std::set<const KinetoEvent*> uncounted;
  for (auto& [thread, claims] : threads) {
    settle_claims(claims);
    for (const FlopClaim& claim : claims) {
      if (!claim.is_granted) {
        uncounted.insert(std::get<const KinetoEvent*>(timed[claim.index].source));
      }
    }
  }
  return uncounted;
}

class ReplayedCall final : public CallFacts {
 public:
  ReplayedCall(const KinetoEvent& event, const TensorNotes& notes)
      : event_(&event), parameters_(notes.parameters.get()) {
    // A runtime call's correlation id is of another series than an operator's.
    if (const auto found = notes.calls.find(event.correlationId());
        found != notes.calls.end() && is_range(event, false)) {
      note_ = found->second;
    }
  }

  [[nodiscard]] ParameterUse parameters(LayerId outer) const override {
    ParameterUse use = note_.use;
    use.layer = use.layer != 0 && parameters_->is_within(use.layer, outer) ? use.layer : outer;
    return use;
  }
  [[nodiscard]] BackwardNode node() const override {
    return {.sequence = event_->sequenceNr(),
            .forward_thread = event_->fwdThreadId(),
            .layer = note_.node_layer};
  }
  [[nodiscard]] std::array<std::uintptr_t, 2> storages() const override { return note_.storages; }

 private:
  const KinetoEvent* event_;
  const ParameterMap* parameters_;
  TensorNote note_;
};

/// The ranges that the replay has begun, in the order in which they will end.
class PendingEnds {
 public:
  PendingEnds() = default;
  PendingEnds(const PendingEnds&) = delete;
  PendingEnds& operator=(const PendingEnds&) = delete;
  /// What is left was cut when its window closed.
  ~PendingEnds() {
    for (auto& [end_ns, range] : ends_) {
      range.withdraw();
    }
  }

  void begin(const TimedEvent& timed, const KinetoEvent& event, ThreadLog& thread,
             std::string_view name, const auto& add_inputs, const CallFacts& facts) {
    const auto scope = static_cast<at::RecordScope>(event.scope());
    // LibTorch copies a backward node's numbers to the range round it, which would double each
    // arrow.
    const bool copied = event.fwdThreadId() != 0 && scope != at::RecordScope::BACKWARD_FUNCTION;
    const RangeStart start{
        .kind = scope == at::RecordScope::USER_SCOPE ? RangeKind::user : RangeKind::op,
        .is_async = event.isAsync() ||
                    (event.endThreadId() != 0 && event.endThreadId() != event.startThreadId()),
        .forward_thread =
            static_cast<std::uint16_t>(copied ? 0 : short_thread_id(event.fwdThreadId())),
        .sequence = copied ? -1 : event.sequenceNr()};
    LayerId layer = 0;
    if (const LoggedRange range =
            thread.begin(start, name, add_inputs, [&] { return timed.start_ns; }, facts, layer)) {
      ends_.emplace(timed.end_ns, range);
    }
  }

  void end_until(std::int64_t time_ns) {
    for (; !ends_.empty() && ends_.begin()->first <= time_ns; ends_.erase(ends_.begin())) {
      ends_.begin()->second.end(ends_.begin()->first);
    }
  }

 private:
  std::multimap<std::int64_t, LoggedRange> ends_;
};

}  // namespace

KinetoReplay::KinetoReplay(Recorder& recorder, bool counts_work, bool replays_runtime_calls)
    : recorder_(&recorder),
      counts_work_(counts_work),
      replays_runtime_calls_(replays_runtime_calls) {
  InputType type = 0;
  for (std::string& name : input_type_names()) {
    types_by_name_.emplace(std::move(name), type++);
  }
}

bool KinetoReplay::reports_tensor_lists() {
  return HasTensorLists<KinetoEvent>;
}

void KinetoReplay::replay(const std::vector<KinetoEvent>& events, const KinetoTree& tree,
                          const TensorNotes& notes, std::span<const Mark> marks) {
  const std::vector<TimedEvent> in_order = in_order_of_start(events, tree, replays_runtime_calls_);
  const std::set<const KinetoEvent*> uncounted =
      find_uncounted(std::span(in_order).first(counts_work_ ? in_order.size() : 0));
  PendingEnds pending;
  KinetoCallers callers;
  std::size_t next_mark = 0;
  std::map<std::uint64_t, LayerId> layers;
  // Events do not name their device, so with a GPU none of them is known to have done its own work.
  const bool may_be_off_host = counts_work_ && at::detail::getCUDAHooks().hasCUDA();
  const auto replay_range = [&](const TimedEvent& timed, const KinetoEvent& event) {
    const std::string name = event.name();
    const auto& thread =
        thread_of({.torch_id = event.startThreadId(), .system_id = event.deviceResourceId()});
    if (next_mark < marks.size() && name.starts_with(kMarkPrefix) &&
        name.substr(kMarkPrefix.size()) == std::to_string(next_mark)) {
      callers.advance_to(timed.start_ns,
                         marks[next_mark].opens_period() || marks[next_mark].closes_period());
      recorder_->apply(marks[next_mark++], thread, timed.start_ns);
      return;
    }
    LayerId& layer = layers[event.startThreadId()];
    if (name.starts_with(kLayerPrefix)) {
      std::from_chars(name.data() + kLayerPrefix.size(), name.data() + name.size(), layer);
      return;
    }
    ReplayedCall call(event, notes);
    call.finds_owner = finds_owners_;
    call.countable = counts_work_ && !uncounted.contains(&event);
    call.off_host = may_be_off_host;
    call.entered = layer;
    const HeldKey caller = callers.caller_of({.thread = event.startThreadId(),
                                              .start_ns = timed.start_ns,
                                              .end_ns = timed.end_ns,
                                              .sequence = event.sequenceNr(),
                                              .forward_thread = event.fwdThreadId()});
    const std::vector<std::int64_t> collective = name == at::kParamCommsCallName
                                                     ? collective_words(event.extraMeta())
                                                     : std::vector<std::int64_t>();
    pending.begin(
        timed, event, *thread, name,
        [&](auto& key) {
          if (caller != nullptr) {
            key.add_caller(caller->id);
          }
          add_inputs(key, event, counts_work_ && needs_values(name));
          add_collective(key, collective);
          if (records_values_) {
            add_call_values(key, event);
          }
        },
        call);
  };

  for (const TimedEvent& timed : in_order) {
    pending.end_until(timed.start_ns);
    if (const auto* event = std::get_if<const KinetoEvent*>(&timed.source)) {
      replay_range(timed, **event);
    } else if (const auto* frame = std::get_if<const KinetoFrame*>(&timed.source)) {
      callers.enter(**frame, *thread_of((*frame)->thread));
    } else {
      const KinetoAllocation& allocation = *std::get<const KinetoAllocation*>(timed.source);
      const AllocationRecord& block = allocation.record;
      thread_of(allocation.thread)->add_allocation(block.address, block.bytes, block.time_ns);
    }
  }
  recorder_->catch_up();  // The ranges that are still open must be seen before they are withdrawn.
  if (next_mark < marks.size()) {
    throw std::runtime_error("LibTorch's profiler did not report all of the step boundaries");
  }
}

const std::shared_ptr<ThreadLog>& KinetoReplay::thread_of(KinetoThread id) {
  std::shared_ptr<ThreadLog>& thread = threads_[id.torch_id];
  if (!thread) {
    thread = recorder_->threads()->add(describe_thread(id.system_id, id.torch_id));
  }
  return thread;
}

void KinetoReplay::add_inputs(auto& key, const KinetoEvent& event, bool with_values) const {
  const auto values = event.concreteInputs();
  const auto shapes = event.shapes();
  const auto types = event.dtypes();
  for (std::size_t input = 0; input < std::min(shapes.size(), types.size()); ++input) {
    const auto known = types_by_name_.find(types[input]);
    const InputType type = known != types_by_name_.end() ? known->second : kOtherInput;
    if (type != kTensorListInput) {
      key.add_tensor(type, shapes[input]);
      if (with_values && input < values.size()) {
        add_values(key, values[input]);
      }
      continue;
    }
    const std::span<const Shape> list = tensor_list_of(event, input);
    key.add_tensor_list(list.size());
    for (const Shape& shape : list) {
      key.add_tensor(kOtherInput, shape);
    }
  }
}

}  // namespace stepscope::detail
