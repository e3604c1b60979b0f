#pragma once

#include <memory>

#include "python_items.h"
#include "python_loop.h"

namespace stepscope::python {

/// What `loop.epoch(items)` and `loop.validation(items)` return. The open step or pass belongs to
/// its iterator, which Python drops at `break`, even if this is kept in a progress bar.
struct Batches {
  std::shared_ptr<PythonLoop> loop;
  PythonItems items;
  bool is_validation = false;
};

void bind_batches(py::module_& module);

}  // namespace stepscope::python
