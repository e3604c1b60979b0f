#include "values.h"

#include <stepscope/text.h>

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

std::string utf8(py::handle text) {
  if (PyBytes_Check(text.ptr())) {
    return valid_utf8(text.cast<std::string_view>());
  }
  Py_ssize_t size = 0;
  if (const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size)) {
    return {bytes, static_cast<std::size_t>(size)};
  }
  PyErr_Clear();
  return py::module_::import("re")
      .attr("sub")(R"([\ud800-\udfff])", "\xEF\xBF\xBD", text)
      .cast<std::string>();
}

std::vector<std::string> texts_of(const std::vector<Name>& names) {
  std::vector<std::string> texts;
  texts.reserve(names.size());
  for (const Name& name : names) {
    texts.push_back(name.text);
  }
  return texts;
}

std::string describe(py::handle value) {
  return utf8(py::module_::import("reprlib").attr("repr")(value));
}

double metric_value(std::string_view name, py::handle value) {
  if (py::isinstance<py::float_>(value) || py::isinstance<py::int_>(value)) {
    return value.cast<double>();
  }
  if (const py::object number = py::module_::import("stepscope._numbers").attr("as_number")(value);
      !number.is_none()) {
    return number.cast<double>();
  }
  throw py::type_error("stepscope: the metric " + describe(text(name)) + " is a " +
                       Py_TYPE(value.ptr())->tp_name +
                       "; log a number, and call .item() if you mean to wait for a device");
}

}  // namespace stepscope::python
