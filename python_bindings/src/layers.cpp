#include <stepscope/layers.h>

#include "rows.h"

namespace stepscope::python {

void bind_layers(py::module_& module) {
  auto row = public_class<LayerRow>(module, "LayerRow");
  Fields(row)
      .add("name", &LayerRow::name)
      .add("type", &LayerRow::type)
      .add("depth", &LayerRow::depth)
      .add("forward_us", &LayerRow::forward_us)
      .add("backward_us", &LayerRow::backward_us)
      .add("optimizer_us", &LayerRow::optimizer_us)
      .add("forward_device_us", &LayerRow::forward_device_us)
      .add("backward_device_us", &LayerRow::backward_device_us)
      .add("optimizer_device_us", &LayerRow::optimizer_device_us)
      .add_count("forward_flops", &LayerRow::forward_flops)
      .add_count("backward_flops", &LayerRow::backward_flops)
      .add_count("optimizer_flops", &LayerRow::optimizer_flops)
      .add("allocated_bytes", &LayerRow::allocated_bytes)
      .add("freed_bytes", &LayerRow::freed_bytes)
      .add("net_bytes", &LayerRow::net_bytes)
      .add("peak_bytes", &LayerRow::peak_bytes);
  row.def("__repr__", [](const LayerRow& self) {
    return py::str("<LayerRow {!r}: forward_us={:.3f}, backward_us={:.3f}>")
        .format(text(self.name), self.forward_us, self.backward_us);
  });

  using RowLimit = std::optional<std::int64_t>;
  auto tree = public_class<LayerTree>(module, "LayerTree");
  def_to_pandas(tree, "rows");
  tree.def_property_readonly("rows", [](const LayerTree& self) { return to_rows(self.rows); })
      .def_readonly("recorded_steps", &LayerTree::recorded_steps)
      .def_property_readonly("warnings",
                             [](const LayerTree& self) { return to_python(self.warnings); })
      .def("__len__", [](const LayerTree& self) { return self.rows.size(); })
      .def("__iter__", [](const py::object& self) { return py::iter(self.attr("rows")); })
      .def("__getitem__",
           [](const LayerTree& self, const Name& name) {
             const auto found = std::ranges::find(self.rows, name.text, &LayerRow::name);
             if (found == self.rows.end()) {
               throw py::key_error("stepscope: no row is named " + describe(text(name.text)));
             }
             return *found;
           })
      .def(
          "table",
          [](const LayerTree& self, RowLimit row_limit, RowLimit max_width) {
            return self.table({.row_limit = row_limit, .max_width = max_width});
          },
          py::kw_only(), "row_limit"_a = py::none(), "max_width"_a = py::none())
      .def(
          "to_json",
          [](const LayerTree& self, RowLimit row_limit) {
            return self.to_json({.row_limit = row_limit});
          },
          py::kw_only(), "row_limit"_a = py::none())
      .def("__repr__", [](const LayerTree& self) { return self.table(); });
}

}  // namespace stepscope::python
