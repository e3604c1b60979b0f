#include "values.h"

#include <utility>

namespace stepscope::python {

Held hold(py::object object) {
  return {new py::object(std::move(object)), [](const py::object* held) {
            if (Py_IsInitialized() != 0) {
              const PyGILState_STATE state = PyGILState_Ensure();
              delete held;
              PyGILState_Release(state);
            }
          }};
}

py::str text(std::string_view bytes) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace");
  if (decoded == nullptr) {
    throw py::error_already_set();
  }
  return py::reinterpret_steal<py::str>(decoded);
}

std::string describe(py::handle value) {
  return py::module_::import("reprlib").attr("repr")(value).cast<std::string>();
}

std::optional<double> as_number(py::handle value) {
  if (py::isinstance<py::float_>(value)) {
    return value.cast<double>();
  }
  return py::module_::import("stepscope._numbers")
      .attr("as_number")(value)
      .cast<std::optional<double>>();
}

double metric_value(std::string_view name, py::handle value) {
  if (const std::optional<double> number = as_number(value)) {
    return *number;
  }
  throw py::type_error("stepscope: the metric " + describe(text(name)) + " is a " +
                       Py_TYPE(value.ptr())->tp_name +
                       "; log a number, and call .item() if you mean to wait for a device");
}

}  // namespace stepscope::python
