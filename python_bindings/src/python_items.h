#pragma once

#include <iterator>

#include "values.h"

namespace stepscope::python {

/// A Python iterable as a range for `Loop`. Unlike pybind11's own, it calls `next` exactly once
/// for each item and once for the end.
class PythonItems {
 public:
  class Iterator {
   public:
    explicit Iterator(py::handle items) : iterator_(py::iter(items)) { ++*this; }

    py::object& operator*() { return item_; }
    Iterator& operator++();
    bool operator==(std::default_sentinel_t /*end*/) const { return !item_; }

   private:
    py::object iterator_;
    py::object item_;
  };

  /// It does not call `iter`, which would start a data loader's workers.
  explicit PythonItems(Held items);

  [[nodiscard]] Iterator begin() const { return Iterator(*items_); }
  static std::default_sentinel_t end() { return {}; }
  [[nodiscard]] std::size_t size() const { return py::len(*items_); }

 private:
  Held items_;
};

}  // namespace stepscope::python
