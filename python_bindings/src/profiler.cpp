#include <stepscope/hooks/profiling_hook.h>
#include <stepscope/profiler.h>
#include <stepscope/scope.h>

#include <memory>
#include <string_view>

#include "profiling_options.h"
#include "table_methods.h"

namespace stepscope::python {

void bind_profiler(py::module_& module) {
  // Recording stacks takes Python's lock under the profiler's, so nobody may wait for the
  // profiler's with Python's.
  const py::call_guard<py::gil_scoped_release> unlocked;
  py::class_<Profiler> profiler(module, "Profiler");
  def_key_averages(profiler, &Profiler::key_averages);
  profiler
      .def(
          py::init([](const py::dict& options) { return Profiler(to_profiling_options(options)); }))
      .def("start", &Profiler::start, unlocked)
      .def("step", &Profiler::step, unlocked)
      .def("stop", &Profiler::stop, unlocked)
      .def("toggle_collection", &Profiler::toggle_collection, unlocked)
      .def("add_metadata_json", &Profiler::add_metadata_json, unlocked)
      .def("running", &Profiler::running)
      .def("step_num", &Profiler::step_num)
      .def("recorded_steps", &Profiler::recorded_steps, unlocked)
      .def("profile", &Profiler::profile, unlocked)
      .def("whole_profile", &Profiler::whole_profile, unlocked)
      .def("export_chrome_trace", &Profiler::export_chrome_trace, unlocked)
      .def("trace_files", &Profiler::trace_files, unlocked);

  py::class_<ProfilingHook, Hook, std::shared_ptr<ProfilingHook>>(module, "ProfilingHook")
      .def(py::init([](const py::dict& options) {
        return std::make_shared<ProfilingHook>(to_profiling_options(options));
      }))
      .def("profiler", py::overload_cast<>(&ProfilingHook::profiler),
           py::return_value_policy::reference_internal);
  py::class_<Scope>(module, "Range")
      .def(py::init<std::string_view>())
      .def_static("compilation", &Scope::compilation)
      .def("end", &Scope::end);
}

}  // namespace stepscope::python
