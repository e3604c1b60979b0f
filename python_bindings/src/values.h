#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "bindings.h"

namespace stepscope::python {

/// A Python object that C++ may copy and drop without Python's lock, and after Python has gone.
using Held = std::shared_ptr<py::object>;
Held hold(py::object object);

/// Bytes that are not UTF-8 become U+FFFD.
py::str text(std::string_view bytes);

/// For error messages.
std::string describe(py::handle value);

/// A number, or a host tensor of one element. Empty for anything else.
std::optional<double> as_number(py::handle value);
/// The same, but it throws `TypeError`.
double metric_value(std::string_view name, py::handle value);

}  // namespace stepscope::python
