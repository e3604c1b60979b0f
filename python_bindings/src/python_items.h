#pragma once

#include <cstdint>
#include <iterator>
#include <optional>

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
  /// `len`, which raises for an iterable that has none.
  [[nodiscard]] std::size_t python_length() const { return py::len(*items_); }
  /// For hooks, which may run without Python's lock.
  [[nodiscard]] std::optional<std::int64_t> size() const;

 private:
  Held items_;
};

}  // namespace stepscope::python
