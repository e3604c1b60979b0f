#pragma once

#include <cstdint>
#include <memory>

#include "flight/flight_thread.h"

namespace stepscope::detail {

/// While any of these holds, the ring has operators and user ranges. Otherwise it has only the
/// ranges of collectives.
enum class OperatorReason : std::uint8_t { first_steps, profiler, overdue };

/// Sends every thread's ranges to `ring`, or nowhere if it is null. Each thread keeps the old one
/// alive for as long as it may write to it.
void attach_flight_ring(std::shared_ptr<FlightRing> ring, bool with_shapes);
bool has_flight_ring();

/// Any thread may call it. It is quick if nothing changes.
void want_flight_operators(OperatorReason reason, bool holds);
/// Since when the ring has had every operator. `kStillOpen` while it has none.
std::int64_t flight_operators_since_ns();
/// For a process that has entered a collective.
void want_collective_ranges();

/// The calling thread's part of the attached ring, until it runs an operator. Null if it has none.
FlightThread* borrow_flight_thread();

/// Whether any operator has begun since the last call. It observes one operator for each call.
bool has_run_operators();
void stop_asking_for_operators();

}  // namespace stepscope::detail
