#pragma once

#include <string_view>

#include "capture/stacks/loaded_code.h"
#include "model/frame.h"

// Whose native code a frame runs.

namespace stepscope::detail {

Origin origin_of_module(const Module& module);
/// Python's frames say all that its interpreter's would.
bool is_interpreter(const Module& module);

/// For a function in the user's own module, which has libraries' templates and inline functions
/// too.
Origin origin_in_user_module(const Location& location);

}  // namespace stepscope::detail
