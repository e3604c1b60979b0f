#pragma once

#include <cstddef>
#include <string>
#include <type_traits>
#include <vector>

#include "table_methods.h"
#include "values.h"

// What the two kinds of row share, and the two kinds of list: averages and events.

namespace stepscope::python {

inline py::object to_python(const std::string& bytes) {
  return text(bytes);
}

inline py::list to_python(const std::vector<std::string>& items) {
  py::list texts;
  for (const std::string& item : items) {
    texts.append(text(item));
  }
  return texts;
}

py::object to_python(const auto& value) {
  return py::cast(value, py::return_value_policy::copy);
}

/// Equality, pickling, `vars()` and torch's `..._str` names, all from `to_dict()`.
void def_value_methods(py::handle type);

/// `items` as a list that has `to_pandas()`. They are like `blank_row`, which has `Fields`.
py::object make_rows(py::handle items, py::handle blank_row);

template <class Row>
py::object to_rows(const std::vector<Row>& rows) {
  return make_rows(to_python(rows), to_python(Row{}));
}

/// Gives a class the `to_pandas()` of its attribute `rows_name`.
void def_to_pandas(py::handle type, const char* rows_name);

/// Gives a class its fields, which are attributes and also the keys of `to_dict()`.
template <class Class>
class Fields {
  using Row = Class::type;

 public:
  explicit Fields(Class& type) : type_(&type) {
    type.attr("_fields") = names_;
    type.def("to_dict", [](const py::object& self) {
      py::dict fields;
      for (const py::handle name : self.attr("_fields")) {
        fields[name] = self.attr(name);
      }
      return fields;
    });
  }

  template <class Value>
  Fields& add(const char* name, Value Row::* field) {
    return add_getter(name, [field](const Row& row) { return to_python(row.*field); });
  }

  template <class Item>
  Fields& add_rows(const char* name, std::vector<Item> Row::* field) {
    return add_getter(name, [field](const Row& row) { return to_rows(row.*field); });
  }

  /// A whole number that may not fit 64 bits.
  Fields& add_count(const char* name, std::optional<double> Row::* field) {
    return add_getter(name, [field](const Row& row) -> py::object {
      const std::optional<double> count = row.*field;
      return count ? py::object(py::int_(py::float_(*count))) : py::none();
    });
  }

  Fields& add_getter(const char* name, auto getter) {
    type_->def_property_readonly(name, getter);
    names_.append(name);
    return *this;
  }

 private:
  Class* type_;
  py::list names_;
};

/// The same, with what torch's rows have besides.
template <class Class>
Fields<Class> row_fields(Class& type) {
  def_value_methods(type);
  type.def("__repr__", [](const py::object& self) {
    return py::str("<{} {!r}: count={}, cpu_time_total={:.3f}, input_shapes={}>")
        .format(py::type::handle_of(self).attr("__name__"), self.attr("key"), self.attr("count"),
                self.attr("cpu_time_total"), self.attr("input_shapes"));
  });
  type.def_property_readonly("device_type", [](const py::object& self) -> py::object {
    const bool on_device = py::getattr(self, "on_device", py::bool_(false)).cast<bool>();
    return py::module_::import("torch.autograd")
        .attr("DeviceType")
        .attr(on_device ? "CUDA" : "CPU");
  });
  // torch's earlier names, which older programs still use.
  using Row = Class::type;
  type.def_property_readonly(
          "cuda_time",
          [](const py::object& self) -> py::object { return self.attr("device_time"); })
      .def_readonly("cuda_time_total", &Row::device_time_total)
      .def_readonly("self_cuda_time_total", &Row::self_device_time_total)
      .def_readonly("cuda_memory_usage", &Row::device_memory_usage)
      .def_readonly("self_cuda_memory_usage", &Row::self_device_memory_usage);
  return Fields(type);
}

/// Makes a class a read-only list that prints as a table. `item` is called with it and an index.
template <class Row, class Class, class Item>
void def_row_list(Class& type, Item item) {
  using List = Class::type;
  const auto at = [item](const List& self, py::ssize_t index) {
    const auto size = static_cast<py::ssize_t>(self.size());
    if (index < -size || index >= size) {
      throw py::index_error("stepscope: there is no row " + std::to_string(index));
    }
    return item(self, static_cast<std::size_t>(index < 0 ? index + size : index));
  };
  const auto to_dicts = [](const py::object& self) {
    py::list rows;
    for (const py::handle row : self) {
      rows.append(row.attr("to_dict")());
    }
    return rows;
  };
  type.def("__len__", [](const List& self) { return self.size(); })
      .def("__getitem__", at)
      .def("__getitem__",
           [at](const List& self, const py::slice& slice) {
             py::list rows;
             for (const py::handle index :
                  py::handle(reinterpret_cast<PyObject*>(&PyRange_Type))(self.size())[slice]) {
               rows.append(at(self, index.cast<py::ssize_t>()));
             }
             return rows;
           })
      .def("__iter__",
           [](const py::object& self) {
             return py::reinterpret_steal<py::iterator>(PySeqIter_New(self.ptr()));
           })
      .def("warnings", [](const List& self) { return to_python(self.warnings()); })
      .def("to_dicts", to_dicts)
      .def("__deepcopy__", [](py::object self, const py::dict& /*seen*/) { return self; })
      .def("__reduce__",
           [](const py::object& self) {
             const py::list rows(self);
             return py::make_tuple(py::type::of(rows), py::make_tuple(rows));
           })
      .def("to_pandas",
           [](const py::object& self) {
             py::object frame = make_rows(self, to_python(Row{})).attr("to_pandas")();
             if constexpr (std::is_same_v<Row, KeyAverage>) {  // Every field is a column too.
               py::list locations;
               for (const py::handle row : self) {
                 locations.append(row.attr("location"));
               }
               return py::object(frame.attr("assign")("location"_a = locations));
             } else {
               return frame;
             }
           })
      .def("__repr__", [](const List& self) { return self.table(); })
      .def("_repr_html_", [](const List& self) {
        return self.to_html({.sort_by = "self_cpu_time_total", .row_limit = 100});
      });
  def_table(type, "table", &List::table);
  def_table(type, "to_html", &List::to_html);
}

}  // namespace stepscope::python
