#include <stepscope/measure_peak.h>

#include "bindings.h"

namespace stepscope::python {

void bind_peak(py::module_& module) {
  const auto rates = [](const Peak& self) {
    return py::make_tuple(self.flops_per_second, self.bytes_per_second);
  };
  public_class<Peak>(module, "Peak")
      .def(py::init<double, double>(), "flops_per_second"_a = 0, "bytes_per_second"_a = 0)
      .def_readonly("flops_per_second", &Peak::flops_per_second)
      .def_readonly("bytes_per_second", &Peak::bytes_per_second)
      .def("__reduce__",
           [rates](const Peak& self) { return py::make_tuple(py::type::of<Peak>(), rates(self)); })
      .def("__repr__", [rates](const Peak& self) {
        return py::str("Peak(flops_per_second={:.4g}, bytes_per_second={:.4g})")
            .format(*rates(self));
      });
  module.def("measure_peak", &measure_peak,
             "Times float32 products and sums on the host, for about half a second.",
             py::call_guard<py::gil_scoped_release>());
}

}  // namespace stepscope::python
