#include "rows.h"

#include <string>

namespace stepscope::python {
namespace {

py::object fields_of(py::handle row) {
  return row.attr("to_dict")();
}

py::object missing_attribute(py::handle row, const std::string& name) {
  if (name == "__dict__") {
    return fields_of(row);
  }
  if (name.ends_with("_time_str") || name.ends_with("_time_total_str")) {
    return py::module_::import("torch.autograd.profiler_util")
        .attr("_format_time")(row.attr(name.substr(0, name.rfind('_')).c_str()));
  }
  throw py::attribute_error("stepscope: a row has no attribute " + describe(text(name)));
}

}  // namespace

py::object make_rows(py::handle items, py::handle blank_row) {
  return py::module_::import("stepscope._frames").attr("Rows")(items, fields_of(blank_row));
}

void def_to_pandas(py::handle type, const char* rows_name) {
  type.attr("to_pandas") = py::cpp_function(
      [rows_name](py::handle self) { return self.attr(rows_name).attr("to_pandas")(); },
      py::name("to_pandas"), py::is_method(type));
}

void def_value_methods(py::handle type) {
  const auto def = [&](const char* name, auto method) {
    type.attr(name) = py::cpp_function(method, py::name(name), py::is_method(type));
  };
  def("__getattr__", missing_attribute);
  def("__eq__", [](py::handle self, py::handle other) {
    return py::type::of(self).is(py::type::of(other)) && fields_of(self).equal(fields_of(other));
  });
  def("__hash__", [](py::handle self) {
    return py::hash(py::make_tuple(self.attr("key"), self.attr("cpu_time_total")));
  });
  def("__reduce__", [](py::handle self) {
    return py::make_tuple(py::module_::import("types").attr("SimpleNamespace"), py::tuple(),
                          fields_of(self));
  });
}

}  // namespace stepscope::python
