#pragma once

#include <stepscope/export.h>

#include "model/samples.h"

/// A new `PyObject` for Python's `gc.callbacks`, which times each collection. Hold Python's lock.
///
/// It is native, because Python code in a callback would swallow Ctrl-C and be seen by
/// `torch.compile`.
extern "C" STEPSCOPE_API void* stepscope_make_gc_callback();

namespace stepscope::detail {

/// The collections that have ended since the last call.
GcTotals take_collections();

}  // namespace stepscope::detail
