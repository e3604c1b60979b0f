#pragma once

#include <memory>

#include "flight/flight_thread.h"

namespace stepscope::detail {

/// Sends every thread's ranges to `ring`, or nowhere if it is null. Each thread keeps the old one
/// alive for as long as it may write to it.
void attach_flight_ring(std::shared_ptr<FlightRing> ring, bool with_shapes);

bool has_flight_ring();

/// The calling thread's part of the attached ring, until it runs an operator. Null if it has none.
FlightThread* borrow_flight_thread();

}  // namespace stepscope::detail
