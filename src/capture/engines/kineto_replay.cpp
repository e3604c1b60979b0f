#include "capture/engines/kineto_replay.h"

#include <torch/csrc/autograd/profiler_kineto.h>

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <utility>
#include <variant>

#include "capture/engines/capture_engine.h"
#include "capture/process.h"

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

struct TimedEvent {
  const KinetoEvent* event;
  std::int64_t start_ns;
  std::int64_t end_ns;
};

/// Outer ranges come before the ones inside them.
std::vector<TimedEvent> in_order_of_start(const std::vector<KinetoEvent>& events) {
  std::vector<TimedEvent> timed;
  timed.reserve(events.size());
  for (const KinetoEvent& event : events) {
    if (event.deviceType() == c10::DeviceType::CPU && !event.isHiddenEvent()) {
      const bool ended = event.endThreadId() != 0;
      timed.push_back({.event = &event,
                       .start_ns = static_cast<std::int64_t>(event.startNs()),
                       .end_ns = ended ? static_cast<std::int64_t>(event.endNs())
                                       : std::numeric_limits<std::int64_t>::max()});
    }
  }
  std::ranges::stable_sort(
      timed, {}, [](const TimedEvent& event) { return std::pair(event.start_ns, -event.end_ns); });
  return timed;
}

/// The ranges that the replay has begun, in the order in which they will end.
class PendingEnds {
 public:
  PendingEnds() = default;
  PendingEnds(const PendingEnds&) = delete;
  PendingEnds& operator=(const PendingEnds&) = delete;
  /// What is left was cut when its window closed.
  ~PendingEnds() {
    for (auto& [order, pending] : ends_) {
      pending.thread->forget(pending.range);
    }
  }

  void begin(const TimedEvent& timed, ThreadRecorder& thread, std::string_view name,
             const auto& add_inputs) {
    const KinetoEvent& event = *timed.event;
    const auto place = ends_.try_emplace(std::pair(timed.end_ns, --tiebreak_)).first;
    Pending& pending = place->second;
    pending.thread = &thread;
    pending.async = event.isAsync() || event.startThreadId() != event.endThreadId();
    const auto scope = static_cast<at::RecordScope>(event.scope());
    // LibTorch copies a backward node's numbers to the range round it, which would double each
    // arrow.
    const bool copied = event.fwdThreadId() != 0 && scope != at::RecordScope::BACKWARD_FUNCTION;
    pending.range.sequence = copied ? -1 : event.sequenceNr();
    pending.range.forward_thread =
        static_cast<std::uint16_t>(copied ? 0 : short_thread_id(event.fwdThreadId()));
    pending.range.kind = scope == at::RecordScope::USER_SCOPE ? RangeKind::user : RangeKind::op;
    pending.range.detached = pending.async;
    if (!thread.begin(pending.range, name, add_inputs, [&] { return timed.start_ns; })) {
      ends_.erase(place);
    }
  }

  void end_until(std::int64_t time_ns) {
    while (!ends_.empty() && ends_.begin()->first.first <= time_ns) {
      auto node = ends_.extract(ends_.begin());
      node.mapped().thread->end(node.mapped().range, node.key().first, node.mapped().async);
    }
  }

 private:
  struct Pending {
    OpenRange range;
    ThreadRecorder* thread;
    bool async;
  };

  std::map<std::pair<std::int64_t, std::int64_t>, Pending> ends_;
  std::int64_t tiebreak_ = 0;  ///< Of equal ends, the later begin goes first.
};

}  // namespace

KinetoReplay::KinetoReplay(Recorder& recorder) : recorder_(&recorder) {
  InputType type = 0;
  for (std::string& name : input_type_names()) {
    types_by_name_.emplace(std::move(name), type++);
  }
}

bool KinetoReplay::reports_tensor_lists() {
  return HasTensorLists<KinetoEvent>;
}

void KinetoReplay::replay(const std::vector<KinetoEvent>& events, std::span<const Mark> marks) {
  PendingEnds pending;
  std::size_t next_mark = 0;
  for (const TimedEvent& timed : in_order_of_start(events)) {
    pending.end_until(timed.start_ns);
    const std::string name = timed.event->name();
    if (next_mark < marks.size() && name.starts_with(kMarkPrefix) &&
        name.substr(kMarkPrefix.size()) == std::to_string(next_mark)) {
      recorder_->apply(marks[next_mark++], thread_of(*timed.event), timed.start_ns);
    } else {
      pending.begin(timed, *thread_of(*timed.event), name,
                    [&](auto& key) { add_inputs(key, *timed.event); });
    }
  }
  if (next_mark < marks.size()) {
    throw std::runtime_error("LibTorch's profiler did not report all of the step boundaries");
  }
}

const std::shared_ptr<ThreadRecorder>& KinetoReplay::thread_of(const KinetoEvent& event) {
  std::shared_ptr<ThreadRecorder>& thread = threads_[event.startThreadId()];
  if (!thread) {
    thread =
        recorder_->add_thread(describe_thread(event.deviceResourceId(), event.startThreadId()));
  }
  return thread;
}

void KinetoReplay::add_inputs(auto& key, const KinetoEvent& event) const {
  const auto shapes = event.shapes();
  const auto types = event.dtypes();
  for (std::size_t input = 0; input < std::min(shapes.size(), types.size()); ++input) {
    const auto known = types_by_name_.find(types[input]);
    const InputType type = known != types_by_name_.end() ? known->second : kOtherInput;
    if (type != kTensorListInput) {
      key.add_tensor(type, shapes[input]);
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
