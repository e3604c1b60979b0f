#pragma once

#include "capture/recorder/call_facts.h"

namespace stepscope::detail {

class ParameterMap;

/// The node that the autograd engine is running on this thread. `parameters` may be null.
BackwardNode current_node(const ParameterMap* parameters);

}  // namespace stepscope::detail
