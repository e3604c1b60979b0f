#include "bindings.h"

PYBIND11_MODULE(_C, module) {
  using namespace stepscope::python;
  bind_errors();
  bind_triggers(module);
  bind_context(module);
  bind_loop(module);
  bind_trainer(module);
  bind_hooks(module);
  bind_flight_recorder(module);
  bind_peak(module);
  bind_layers(module);
  bind_lines(module);
  bind_results(module);
  bind_analysis(module);
  bind_profiler(module);
}
