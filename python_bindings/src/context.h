#pragma once

#include <stepscope/context.h>

namespace stepscope::python {

/// Python's `Context`, which a hook may keep for longer than its loop lives.
struct ContextView {
  Context* context = nullptr;  ///< Null once the loop has gone.
};

}  // namespace stepscope::python
