#include "capture/operators/flight_observer.h"

#include <tuple>
#include <utility>

#include "capture/operators/attachment.h"
#include "capture/operators/callbacks.h"
#include "capture/operators/op_inputs.h"

namespace stepscope::detail {
namespace {

std::unique_ptr<FlightThread> join_ring(const std::shared_ptr<FlightRing>& ring) {
  FaultGuard::admit_thread();
  return FlightThread::join(ring, describe_thread(current_thread_id(), 0));
}

using FlightAttachment = Attachment<FlightRing, FlightThread, join_ring>;

struct FlightState {
  FlightRange range;
  std::uint64_t attachment;
};
using FlightContext = FlightAttachment::Context<FlightState>;

template <bool kWithShapes>
[[gnu::flatten]] std::unique_ptr<at::ObserverContext> start_flight_range(
    const at::RecordFunction& function) {
  FlightAttachment::Locals& locals = FlightAttachment::locals();
  if (locals.thread == nullptr) [[unlikely]] {
    return nullptr;
  }
  const std::uint32_t label = locals.thread->label_for(range_kind_of(function), function.name(),
                                                       inputs_of<kWithShapes>(function));
  if (label == FlightThread::kHidden) [[unlikely]] {
    return nullptr;
  }
  std::unique_ptr<FlightContext> context(new (locals) FlightContext);
  context->attachment = locals.id;
  context->range = locals.thread->begin(label, locals.clock.now());
  return context;
}

[[gnu::flatten]] void end_flight_range(const at::RecordFunction& function,
                                       at::ObserverContext* context) {
  if (context == nullptr) {
    return;
  }
  const auto& state = *static_cast<FlightContext*>(context);
  const FlightAttachment::Locals& locals = FlightAttachment::locals();
  if (locals.id == state.attachment && locals.thread != nullptr) [[likely]] {
    locals.thread->end(state.range, locals.clock.now(), function.isAsync());
  }
}

constinit CallbackSwitch* flight_callbacks = nullptr;

[[gnu::constructor]] void add_flight_callbacks() {
  flight_callbacks = new CallbackSwitch(
      {at::RecordFunctionCallback(start_flight_range<false>, end_flight_range),
       at::RecordFunctionCallback(start_flight_range<true>, end_flight_range).needsInputs(true)});
}

}  // namespace

void attach_flight_ring(std::shared_ptr<FlightRing> ring, bool with_shapes) {
  const bool is_on = ring != nullptr;
  FlightAttachment::attach(std::move(ring));
  flight_callbacks->choose(is_on ? std::optional<std::size_t>(with_shapes ? 1 : 0) : std::nullopt);
  std::ignore = FlightAttachment::locals();  // This thread lets go of the old ring now.
}

bool has_flight_ring() {
  return FlightAttachment::is_attached();
}

FlightThread* borrow_flight_thread() {
  return FlightAttachment::locals().thread;
}

}  // namespace stepscope::detail
