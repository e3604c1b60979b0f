#include "step_exit.h"

#include <exception>

namespace stepscope::python {
namespace {

py::object call(const char* function, const auto&... arguments) {
  const py::handle frame(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  return py::module_::import("stepscope._step_exit")
      .attr(function)(frame ? frame : py::handle(Py_None), arguments...);
}

void report_interruption_unless(const PythonLoop& loop, const char* test,
                                const auto&... arguments) noexcept {
  if (loop.loop().finished()) {
    return;  // Python may be shutting down.
  }
  try {
    if (call(test, arguments...).template cast<bool>()) {
      return;
    }
  } catch (const py::error_already_set& error) {
    if (error.matches(PyExc_KeyboardInterrupt)) {
      PyErr_SetInterrupt();  // It cannot leave through a destructor.
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the reason stays unknown.
  }
  loop.loop().report_interruption();
}

}  // namespace

py::object current_place() {
  return call("place_of");
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if memory has run out.
void report_leaving(const PythonLoop& loop, py::handle exception, py::handle for_loop) noexcept {
  const bool closes_generator = exception && py::isinstance(exception, PyExc_GeneratorExit);
  if (exception && !closes_generator) {
    loop.report_exception(exception);
  } else {
    report_interruption_unless(loop, "is_leaving_for", closes_generator, for_loop);
  }
}

void report_dropping(const PythonLoop& loop) noexcept {
  report_interruption_unless(loop, "is_releasing_variable");
}

void HandlerWatch::report_if_handling(const PythonLoop& loop) const {
  if (handled_exception() != handled_at_begin_) {
    loop.loop().report_interruption();
  }
}

const void* HandlerWatch::handled_exception() {
  py::object type;
  py::object value;
  py::object trace;
  PyErr_GetExcInfo(&type.ptr(), &value.ptr(), &trace.ptr());
  return value.is_none() ? nullptr : value.ptr();
}

}  // namespace stepscope::python
