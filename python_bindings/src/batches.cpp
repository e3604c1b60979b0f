#include "batches.h"

#include <optional>
#include <utility>

#include "step_exit.h"

namespace stepscope::python {
namespace {

// Set while an iterator is dropped because an exception is leaving its `for`.
thread_local py::handle leaving_exception;

/// pybind11 hides the exception before it runs a destructor, so this looks first.
void drop_iterator(PyObject* iterator) {
  py::error_scope passing;
  if (passing.type != nullptr) {
    PyErr_NormalizeException(&passing.type, &passing.value, &passing.trace);
  }
  const py::handle outer = std::exchange(leaving_exception, passing.value);
  Py_TYPE(iterator)->tp_base->tp_dealloc(iterator);
  leaving_exception = outer;
}

template <class Range>
class BatchCursor {
 public:
  BatchCursor(std::shared_ptr<PythonLoop> loop, const auto& make_range)
      : loop_(std::move(loop)), range_(make_range()) {}
  BatchCursor(const BatchCursor&) = delete;
  BatchCursor& operator=(const BatchCursor&) = delete;
  ~BatchCursor() {
    if (in_body_) {
      report_leaving(*loop_, leaving_exception, for_loop_);
    }
  }

  py::object next() {
    if (!std::exchange(begun_, true)) {
      for_loop_ = current_place();
      position_.emplace(range_.begin());
    } else if (std::exchange(in_body_, false) && position_) {
      loop_->loop().report_recovery();
      ++*position_;
    } else {
      throw py::stop_iteration();
    }
    if (*position_ == Range::end()) {
      loop_->loop().rethrow_hook_error();
      throw py::stop_iteration();
    }
    in_body_ = true;
    return std::move(**position_);  // So that `del batch` frees it.
  }

 private:
  std::shared_ptr<PythonLoop> loop_;
  Range range_;
  std::optional<detail::BatchIterator<Range>> position_;
  py::object for_loop_;
  bool begun_ = false;
  bool in_body_ = false;
};

using EpochCursor = BatchCursor<detail::EpochRange<PythonItems>>;
using ValidationCursor = BatchCursor<detail::ValidationRange<PythonItems>>;

template <class Cursor>
void bind_cursor(py::module_& module, const char* name) {
  const py::custom_type_setup look_first(
      [](PyHeapTypeObject* type) { type->ht_type.tp_dealloc = drop_iterator; });
  py::class_<Cursor>(module, name, look_first, py::is_final())
      .def("__iter__", [](py::object self) { return self; })
      .def("__next__", &Cursor::next);
}

py::object iterate(const Batches& batches) {
  Loop& loop = batches.loop->loop();
  if (batches.is_validation) {
    return py::cast(std::make_unique<ValidationCursor>(
        batches.loop, [&] { return loop.validation(PythonItems(batches.items)); }));
  }
  return py::cast(std::make_unique<EpochCursor>(
      batches.loop, [&] { return loop.epoch(PythonItems(batches.items)); }));
}

}  // namespace

void bind_batches(py::module_& module) {
  bind_cursor<EpochCursor>(module, "_EpochIterator");
  bind_cursor<ValidationCursor>(module, "_ValidationIterator");
  public_class<Batches>(module, "Batches")
      .def("__iter__", &iterate)
      .def("__len__", [](const Batches& batches) { return batches.items.python_length(); });
}

}  // namespace stepscope::python
