#pragma once

#include <stepscope/schedule.h>
#include <stepscope/trigger.h>

#include <cstdint>
#include <functional>

#include "bindings.h"

namespace stepscope::python {

/// From a `Trigger`, a predicate, or `None` for an unset one.
Trigger to_trigger(const py::object& trigger);

/// From a `Schedule`, which then never needs Python's lock, or any function that returns an action.
std::function<ProfilerAction(std::int64_t)> to_schedule(const py::object& schedule);

}  // namespace stepscope::python
