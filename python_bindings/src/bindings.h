#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

namespace stepscope::python {

namespace py = pybind11;
using namespace pybind11::literals;

// One for each topic, in the order in which they must run.
void bind_errors();
void bind_triggers(py::module_& module);
void bind_context(py::module_& module);
void bind_loop(py::module_& module);
void bind_trainer(py::module_& module);
void bind_hooks(py::module_& module);
void bind_flight_recorder(py::module_& module);
void bind_peak(py::module_& module);
void bind_layers(py::module_& module);
void bind_lines(py::module_& module);
void bind_results(py::module_& module);
void bind_analysis(py::module_& module);
void bind_profiler(py::module_& module);

/// A class under the name that users import it by.
template <class T, class... Options, class... Extra>
py::class_<T, Options...> public_class(py::module_& module, const char* name,
                                       const Extra&... extra) {
  py::class_<T, Options...> type(module, name, extra...);
  type.attr("__module__") = "stepscope";
  return type;
}

}  // namespace stepscope::python
