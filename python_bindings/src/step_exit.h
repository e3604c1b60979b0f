#pragma once

// Why the program lets go of an open step. stepscope/_step_exit.py reads the interpreter's state.

#include "python_loop.h"

namespace stepscope::python {

/// The running frame and its instruction.
py::object current_place();

/// For an iterator or `with` block that is left in the middle of a step or pass. Reports
/// `exception`, or else an interruption unless the program is leaving a `for` on purpose.
void report_leaving(const PythonLoop& loop, py::handle exception, py::handle for_loop) noexcept;

/// For a guard that is dropped without having ended. Reports an interruption unless it is dropped
/// by `del` or by a function's return.
void report_dropping(const PythonLoop& loop) noexcept;

/// Notices an `end()` in the `except` or `finally` block of an exception from after its making.
class HandlerWatch {
 public:
  void report_if_handling(const PythonLoop& loop) const;

 private:
  static const void* handled_exception();

  const void* handled_at_begin_ = handled_exception();
};

}  // namespace stepscope::python
