#pragma once

#include <exception>

#include "bindings.h"

namespace stepscope::python {

/// An exception that Python is raising, in the form that a `Loop` tells hooks of. Null for `None`,
/// and for `GeneratorExit`, which is only a `break` seen from inside a generator.
std::exception_ptr passing_exception(py::handle exception);

/// The Python exception for any of ours. `None` for null.
py::object exception_object(const std::exception_ptr& exception);

/// Reports an exception that has no caller to go to.
void print_exception(const std::exception_ptr& exception) noexcept;

}  // namespace stepscope::python
