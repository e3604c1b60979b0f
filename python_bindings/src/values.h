#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bindings.h"

namespace stepscope::python {

/// A Python object that C++ may copy and drop without Python's lock, and after Python has gone.
using Held = std::shared_ptr<py::object>;
Held hold(py::object object);

/// Bytes that are not UTF-8 become U+FFFD.
py::str text(std::string_view bytes);

/// A `str` or `bytes` as valid UTF-8. A lone surrogate, which is how Python holds a byte of a file
/// name that is not UTF-8, becomes U+FFFD.
std::string utf8(py::handle text);

/// An argument that is read by `utf8`. pybind11 refuses a `std::string` with a lone surrogate.
struct Name {
  std::string text;
};
std::vector<std::string> texts_of(const std::vector<Name>& names);

/// For error messages.
std::string describe(py::handle value);

/// A number, or a host tensor of one element. It throws `TypeError` for anything else.
double metric_value(std::string_view name, py::handle value);

}  // namespace stepscope::python

template <>
struct pybind11::detail::type_caster<stepscope::python::Name> {
  PYBIND11_TYPE_CASTER(stepscope::python::Name, const_name("str"));

  bool load(handle source, bool /*convert*/) {
    const bool is_text = PyUnicode_Check(source.ptr()) || PyBytes_Check(source.ptr());
    if (is_text) {
      value.text = stepscope::python::utf8(source);
    }
    return is_text;
  }
};
