#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "flight/flight_ring.h"
#include "model/worker_status.h"

// The collectives that this process has entered, since its first flight recorder started. Any
// thread may call these.

namespace stepscope::detail {

/// `describe` is called only for a group that is new.
void note_collective(const std::string& group, std::string_view name, std::int64_t elements,
                     const std::function<GroupLog()>& describe);

/// For a program that calls a backend itself, as C++ programs do. Only its ranges show that, and
/// they name no group. It does nothing once `note_collective` has been called.
void note_collective_range(std::string_view name);

/// The step that later collectives are entered in.
void set_collectives_step(std::int64_t step);

/// Keeps a copy in `ring` up to date, or nowhere if that is null.
void mirror_collectives(std::shared_ptr<FlightRing> ring);

std::vector<GroupLog> entered_collectives();
std::uint64_t count_collectives();

}  // namespace stepscope::detail
