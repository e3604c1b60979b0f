#include <stepscope/lines.h>

#include "capture/samples/gc_timer.h"
#include "rows.h"

namespace stepscope::python {
namespace {

void bind_location(py::module_& module) {
  auto location = public_class<Location>(module, "Location");
  Fields(location)
      .add("file", &Location::file)
      .add("line", &Location::line)
      .add("function", &Location::function);
  const auto as_tuple = [](const Location& self) {
    return py::make_tuple(text(self.file), self.line, text(self.function));
  };
  location.def("__str__", [](const Location& self) { return text(self.to_text()); })
      .def(
          "__repr__",
          [](const Location& self) {
            return py::str("<Location {} in {}>").format(text(self.to_text()), text(self.function));
          })
      .def("__hash__", [as_tuple](const Location& self) { return py::hash(as_tuple(self)); })
      .def(
          "__eq__", [](const Location& self, const Location& other) { return self == other; },
          py::is_operator())
      .def(py::pickle(as_tuple, [](const py::tuple& fields) {
        return Location{.file = fields[0].cast<std::string>(),
                        .line = fields[1].cast<std::int64_t>(),
                        .function = fields[2].cast<std::string>()};
      }));
}

void bind_line_rows(py::module_& module) {
  auto row = public_class<LineRow>(module, "LineRow");
  Fields(row)
      .add("location", &LineRow::location)
      .add("time_us", &LineRow::time_us)
      .add("running_us", &LineRow::running_us)
      .add("waiting_us", &LineRow::waiting_us)
      .add("samples", &LineRow::samples)
      .add("operators_us", &LineRow::operators_us)
      .add("callee", &LineRow::callee)
      .add("phase", &LineRow::phase);
  row.def("__repr__", [](const LineRow& self) {
    return py::str("<LineRow {}: time_us={:.3f}>")
        .format(text(self.location.to_text()), self.time_us);
  });
  auto range = public_class<RangeTime>(module, "RangeTime");
  Fields(range)
      .add("name", &RangeTime::name)
      .add("running_us", &RangeTime::running_us)
      .add("waiting_us", &RangeTime::waiting_us)
      .add("samples", &RangeTime::samples);
  auto gc = public_class<GarbageCollection>(module, "GarbageCollection");
  Fields(gc)
      .add("collections", &GarbageCollection::collections)
      .add("time_us", &GarbageCollection::time_us)
      .add("longest_us", &GarbageCollection::longest_us);
}

}  // namespace

void bind_lines(py::module_& module) {
  bind_location(module);
  bind_line_rows(module);
  using RowLimit = std::optional<std::int64_t>;
  auto lines = public_class<Lines>(module, "Lines");
  Fields(lines)
      .add_rows("rows", &Lines::rows)
      .add_rows("idle_rows", &Lines::idle_rows)
      .add_rows("ranges", &Lines::ranges)
      .add("without_line_us", &Lines::without_line_us)
      .add("setup_us", &Lines::setup_us)
      .add("gc", &Lines::gc)
      .add("sampled", &Lines::sampled)
      .add("samples", &Lines::samples)
      .add("unrooted", &Lines::unrooted)
      .add("notes", &Lines::notes)
      .add("warnings", &Lines::warnings);
  def_to_pandas(lines, "rows");
  lines.def("__len__", [](const Lines& self) { return self.rows.size(); })
      .def("__iter__", [](const py::object& self) { return py::iter(self.attr("rows")); })
      .def("__getitem__",
           [](const py::object& self, const py::object& index) -> py::object {
             return self.attr("rows")[index];
           })
      .def(
          "table",
          [](const Lines& self, RowLimit row_limit, RowLimit max_width) {
            return self.table({.row_limit = row_limit, .max_width = max_width});
          },
          py::kw_only(), "row_limit"_a = py::none(), "max_width"_a = py::none())
      .def(
          "to_json",
          [](const Lines& self, RowLimit row_limit) {
            return self.to_json({.row_limit = row_limit});
          },
          py::kw_only(), "row_limit"_a = py::none())
      .def("__repr__", [](const Lines& self) { return self.table(); });
  module.def("make_gc_callback", [] {
    return py::reinterpret_steal<py::object>(static_cast<PyObject*>(stepscope_make_gc_callback()));
  });
}

}  // namespace stepscope::python
