#include <stepscope/hooks/flight_recorder_hook.h>

#include <memory>

#include "console.h"
#include "errors.h"
#include "flight/out_of_memory.h"
#include "profiling_options.h"
#include "values.h"

namespace stepscope::python {
namespace {

/// Adds the traceback and the live tensors to an out-of-memory error.
class PythonFlightRecorderHook final : public FlightRecorderHook {
 public:
  using FlightRecorderHook::FlightRecorderHook;

  [[nodiscard]] std::string name() const override { return "FlightRecorderHook"; }

 protected:
  void add_details(MemoryFailure& failure, const std::exception_ptr& exception) override {
    if (!exception || Py_IsInitialized() == 0) {
      return;
    }
    const py::gil_scoped_acquire locked;
    const py::error_scope keep_the_passing_error;
    try {
      const py::module_ tensors = py::module_::import("stepscope._tensors");
      failure.traceback = utf8(tensors.attr("traceback_text")(exception_object(exception)));
      failure.tensors =
          utf8(tensors.attr("live_tensors_text")(detail::is_of_device(failure.error)));
    } catch (const py::error_already_set&) {
      return;  // Memory is short, and the incident says what is not known.
    }
  }
};

std::shared_ptr<FlightRecorderHook> make_hook(
    const std::filesystem::path& output_dir, std::int64_t steps_before, std::size_t ring_bytes,
    bool record_shapes, double slow_factor, double min_extra_time, double min_interval,
    std::int64_t max_incidents, bool gzip, std::optional<int> rank,
    const std::optional<std::string>& worker_name, std::optional<int> save_on_signal,
    const py::object& activities, const std::string& operators, double sample_rate,
    std::optional<int> world_size, const py::object& store, const py::object& console) {
  return std::make_shared<PythonFlightRecorderHook>(
      FlightRecorderOptions{.output_dir = output_dir,
                            .steps_before = steps_before,
                            .ring_bytes = ring_bytes,
                            .record_shapes = record_shapes,
                            .slow_factor = slow_factor,
                            .min_extra_time = Duration(min_extra_time),
                            .min_interval = Duration(min_interval),
                            .max_incidents = max_incidents,
                            .gzip = gzip,
                            .rank = rank,
                            .worker_name = worker_name.value_or(""),
                            .save_on_signal = save_on_signal,
                            .console = to_console(console),
                            .activities = to_activities(activities),
                            .operators = operators,
                            .sample_rate = sample_rate,
                            .world_size = world_size,
                            .store = store.is_none() ? RankStore() : to_store(store)});
}

}  // namespace

void bind_flight_recorder(py::module_& module) {
  public_class<Incident>(module, "Incident")
      .def_property_readonly("kind", [](const Incident& self) { return name_of(self.kind); })
      .def_readonly("step", &Incident::step)
      .def_property_readonly("reason", [](const Incident& self) { return text(self.reason); })
      .def_readonly("path", &Incident::path)
      .def_readonly("location", &Incident::location)
      .def("__repr__",
           [](const Incident& self) { return text("<Incident: " + self.reason + ">"); });

  const py::call_guard<py::gil_scoped_release> unlocked;
  py::class_<FlightRecorderHook, Hook, std::shared_ptr<FlightRecorderHook>>(module,
                                                                            "FlightRecorderHook")
      .def(py::init(&make_hook))
      .def(
          "save",
          [](FlightRecorderHook& self, const Name& reason) { return self.save(reason.text); },
          unlocked)
      .def("incidents", &FlightRecorderHook::incidents, unlocked)
      .def("skipped_incidents", &FlightRecorderHook::skipped_incidents);
}

}  // namespace stepscope::python
