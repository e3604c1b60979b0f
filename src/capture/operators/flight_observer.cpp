#include "capture/operators/flight_observer.h"

#include <atomic>
#include <optional>
#include <tuple>
#include <utility>

#include "capture/flight/collective_table.h"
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
  if (function.scope() == at::RecordScope::USER_SCOPE && names_collective(function.name())) {
    note_collective_range(function.name());
    want_collective_ranges();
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

std::unique_ptr<at::ObserverContext> start_collective_range(const at::RecordFunction& function) {
  return names_collective(function.name()) ? start_flight_range<false>(function) : nullptr;
}

enum FlightVariant : std::uint8_t { kNames, kShapes, kCollectivesOnly };

// After one bit for each `OperatorReason`.
constexpr unsigned kAnyReason = 0b111;
constexpr unsigned kWantsShapes = 1U << 3U;
constexpr unsigned kWantsCollectives = 1U << 4U;

constinit CallbackSwitch* flight_callbacks = nullptr;
constinit std::atomic<unsigned> flight_wishes{0};
constinit std::atomic<std::int64_t> operators_since_ns{kStillOpen};

std::optional<std::size_t> wanted_variant() {
  const unsigned wishes = flight_wishes;
  if (!FlightAttachment::is_attached() || (wishes & (kAnyReason | kWantsCollectives)) == 0) {
    return std::nullopt;
  }
  if ((wishes & kAnyReason) == 0) {
    return kCollectivesOnly;
  }
  return (wishes & kWantsShapes) != 0 ? kShapes : kNames;
}

/// It takes no lock of its own, which a forked child could inherit. Threads that race go on until
/// what they chose is still wanted.
void choose_flight_variant() {
  for (bool is_settled = false; !is_settled;) {
    const std::optional<std::size_t> variant = wanted_variant();
    flight_callbacks->choose(variant);
    if (std::int64_t off = kStillOpen; variant && variant != kCollectivesOnly) {
      operators_since_ns.compare_exchange_strong(off, Clock::calibrated().now());
    } else {
      operators_since_ns = kStillOpen;
    }
    is_settled = variant == wanted_variant();
  }
}

void set_wish(unsigned wish, bool holds) {
  if (((flight_wishes.load(std::memory_order_relaxed) & wish) != 0) == holds) {
    return;
  }
  holds ? flight_wishes |= wish : flight_wishes &= ~wish;
  if (FlightAttachment::is_attached()) {
    choose_flight_variant();
  }
}

constinit CallbackSwitch* pulse_callback = nullptr;
constinit std::atomic<bool> awaits_operator{false};
constinit std::atomic<bool> has_seen_operator{false};

std::unique_ptr<at::ObserverContext> note_any_operator(const at::RecordFunction& /*function*/) {
  has_seen_operator = true;
  stop_asking_for_operators();
  return nullptr;
}

[[gnu::constructor]] void add_flight_callbacks() {
  flight_callbacks = new CallbackSwitch(
      {at::RecordFunctionCallback(start_flight_range<false>, end_flight_range),
       at::RecordFunctionCallback(start_flight_range<true>, end_flight_range).needsInputs(true),
       at::RecordFunctionCallback(start_collective_range, end_flight_range)
           .scopes({at::RecordScope::USER_SCOPE})});
  pulse_callback = new CallbackSwitch({at::RecordFunctionCallback(note_any_operator)});
  // In a forked child, switching could wait for a lock that nobody frees.
  pthread_atfork(nullptr, nullptr, [] {
    awaits_operator = false;
    flight_wishes = 0;
  });
}

}  // namespace

void attach_flight_ring(std::shared_ptr<FlightRing> ring, bool with_shapes) {
  FlightAttachment::attach(std::move(ring));
  with_shapes ? flight_wishes |= kWantsShapes : flight_wishes &= ~kWantsShapes;
  operators_since_ns = kStillOpen;
  choose_flight_variant();
  std::ignore = FlightAttachment::locals();  // This thread lets go of the old ring now.
}

void want_flight_operators(OperatorReason reason, bool holds) {
  set_wish(1U << static_cast<unsigned>(reason), holds);
}

std::int64_t flight_operators_since_ns() {
  return operators_since_ns.load(std::memory_order_relaxed);
}

void want_collective_ranges() {
  set_wish(kWantsCollectives, true);
}

bool has_run_operators() {
  const bool has_run = has_seen_operator.exchange(false);
  pulse_callback->choose(0);
  awaits_operator = true;
  return has_run;
}

void stop_asking_for_operators() {
  if (awaits_operator.load(std::memory_order_relaxed) && awaits_operator.exchange(false)) {
    pulse_callback->choose(std::nullopt);
  }
}

bool has_flight_ring() {
  return FlightAttachment::is_attached();
}

FlightThread* borrow_flight_thread() {
  return FlightAttachment::locals().thread;
}

}  // namespace stepscope::detail
