#include "python_items.h"

#include <utility>

namespace stepscope::python {

PythonItems::Iterator& PythonItems::Iterator::operator++() {
  item_ = py::reinterpret_steal<py::object>(PyIter_Next(iterator_.ptr()));
  if (PyErr_Occurred() != nullptr) {
    throw py::error_already_set();
  }
  return *this;
}

PythonItems::PythonItems(Held items) : items_(std::move(items)) {
  if (!py::hasattr(*items_, "__iter__") && !py::hasattr(*items_, "__getitem__")) {
    throw py::type_error("stepscope: " + describe(*items_) +
                         " has no batches; pass a data loader or another iterable");
  }
}

std::optional<std::int64_t> PythonItems::size() const {
  const py::gil_scoped_acquire lock;
  try {
    return static_cast<std::int64_t>(python_length());
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_Exception)) {
      throw;
    }
    return std::nullopt;
  }
}

}  // namespace stepscope::python
