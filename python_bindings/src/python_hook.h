#pragma once

#include <stepscope/hook.h>

#include <memory>

#include "values.h"

namespace stepscope::python {

/// The C++ side of a `stepscope.Hook`: a built-in hook itself, or one that calls Python's methods
/// with `context`.
std::shared_ptr<Hook> to_hook(const Held& hook, const Held& context);

}  // namespace stepscope::python
