#pragma once

#include <stepscope/profiling_options.h>

#include "bindings.h"

namespace stepscope::python {

/// From keyword arguments. `None` leaves a default, and `on_trace_ready` takes no argument.
ProfilingOptions to_profiling_options(const py::dict& arguments);

/// From a host and a port, or a path.
RankStore to_store(const py::object& address);

std::set<ProfilerActivity> to_activities(const py::handle& names);

}  // namespace stepscope::python
