#include <stepscope/hooks/profiling_hook.h>
#include <stepscope/profiler.h>
#include <stepscope/scope.h>

#include <memory>
#include <tuple>
#include <utility>

#include "capture/cupti/hand_over.h"
#include "capture/session/process_exit.h"
#include "errors.h"
#include "model/memory_use.h"
#include "profiling_options.h"
#include "table_methods.h"
#include "values.h"

namespace stepscope::python {
namespace {

/// Tells Python when the run begins and ends, and when recording does, so that its forward hooks
/// are there for no longer.
class AnnouncingHook final : public ProfilingHook {
 public:
  AnnouncingHook(ProfilingOptions options, py::object set_running, py::object set_recording)
      : ProfilingHook(std::move(options)),
        set_running_(hold(std::move(set_running))),
        set_recording_(hold(std::move(set_recording))) {}

  [[nodiscard]] std::string name() const override { return "ProfilingHook"; }

  void on_run_begin(Context& context) override {
    ProfilingHook::on_run_begin(context);
    announce(true);
  }

  void on_fetch_begin(Context& context) override {
    ProfilingHook::on_fetch_begin(context);
    announce_recording();
  }

  void on_step_begin(Context& context) override {
    ProfilingHook::on_step_begin(context);
    announce_recording();
  }

  void on_step_end(Context& context) override {
    ProfilingHook::on_step_end(context);
    if (context.has_trigger()) {  // The hook may not hear of the next step.
      announce_recording();
    }
  }

  void on_validation_begin(Context& context) override {
    ProfilingHook::on_validation_begin(context);
    announce_recording();
  }

  void on_validation(Context& context) override {
    ProfilingHook::on_validation(context);
    announce_recording();
  }

  void on_run_end(Context& context) override {
    announce(false, context.exception());  // Python knows which exceptions are clean exits.
    if (profiler().running()) {
      profiler().stop();
    }
  }

 private:
  void announce(bool running, const std::exception_ptr& exception = nullptr) {
    is_recording_ = false;  // As Python takes it to be after this call.
    if (Py_IsInitialized() != 0) {
      const py::gil_scoped_acquire locked;
      (*set_running_)(running, exception_object(exception));
    }
  }

  /// Only changes are announced, so most steps do not take Python's lock.
  void announce_recording() {
    const bool is_recording = profiler().is_recording();
    if (std::exchange(is_recording_, is_recording) != is_recording && Py_IsInitialized() != 0) {
      const py::gil_scoped_acquire locked;
      (*set_recording_)(is_recording);
    }
  }

  Held set_running_;
  Held set_recording_;
  bool is_recording_ = false;
};

/// A path, a type, and the `_cdata` of the parameters and of the buffers.
using Addresses = std::vector<std::uintptr_t>;
using PythonLayer = std::tuple<Name, Name, Addresses, Addresses>;

std::vector<c10::TensorImpl*> tensors_at(const Addresses& addresses) {
  std::vector<c10::TensorImpl*> tensors;
  tensors.reserve(addresses.size());
  for (const std::uintptr_t address : addresses) {
    tensors.push_back(
        reinterpret_cast<c10::TensorImpl*>(address));  // NOLINT(performance-no-int-to-ptr)
  }
  return tensors;
}

std::vector<std::uint32_t> watch(Profiler& profiler, const Name& name,
                                 const std::vector<PythonLayer>& layers) {
  ModelOutline model{.name = name.text};
  for (const auto& [path, type, parameters, buffers] : layers) {
    model.layers.push_back({.path = path.text,
                            .type = type.text,
                            .parameters = tensors_at(parameters),
                            .buffers = tensors_at(buffers)});
  }
  return profiler.watch_outline(model);
}

}  // namespace

void bind_profiler(py::module_& module) {
  // Sources stacks takes Python's lock under the profiler's, so nobody may wait for the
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
      .def("report_exception", &Profiler::report_exception, unlocked)
      .def("watch", watch, unlocked)
      .def("follows_memory", &Profiler::follows_memory)
      .def(
          "note_tensors",
          [](Profiler& self, const Addresses& words) {
            self.note_tensors(training_tensors_in(words));
          },
          unlocked)
      .def("layers", &Profiler::layers, unlocked)
      .def("ranges", &Profiler::ranges, unlocked)
      .def("begin_checkpoint", &Profiler::begin_checkpoint, unlocked)
      .def("end_checkpoint", &Profiler::end_checkpoint, unlocked)
      .def("count",
           [](Profiler& self, const Name& name, const py::object& amount) {
             const double number = metric_value(name.text, amount);
             const py::gil_scoped_release released;
             self.count(name.text, number);
           })
      .def("take_metrics", &Profiler::take_metrics, unlocked)
      .def("toggle_collection", &Profiler::toggle_collection, unlocked)
      .def(
          "add_metadata_json",
          [](Profiler& self, const Name& key, const Name& value) {
            self.add_metadata_json(key.text, value.text);
          },
          unlocked)
      .def("running", &Profiler::running)
      .def("is_recording", &Profiler::is_recording)
      .def("step_num", &Profiler::step_num)
      .def("recorded_steps", &Profiler::recorded_steps, unlocked)
      .def("profile", &Profiler::profile, unlocked)
      .def("job_profile", &Profiler::job_profile, unlocked)
      .def("whole_profile", &Profiler::whole_profile, unlocked)
      .def("export_chrome_trace", &Profiler::export_chrome_trace, unlocked)
      .def("trace_files", &Profiler::trace_files, unlocked);

  py::class_<ProfilingHook, Hook, std::shared_ptr<ProfilingHook>>(module, "ProfilingHook")
      .def(py::init([](const py::dict& options, py::object set_running,
                       py::object set_recording) -> std::shared_ptr<ProfilingHook> {
        return std::make_shared<AnnouncingHook>(to_profiling_options(options),
                                                std::move(set_running), std::move(set_recording));
      }))
      .def("profiler", py::overload_cast<>(&ProfilingHook::profiler),
           py::return_value_policy::reference_internal);
  module.def("note_process_exit", &detail::note_process_exit);
  module.def("hand_over_cupti", [] { stepscope_hand_over_cupti(); });
  module.def("first_memory_steps", [] { return detail::kFirstMemorySteps; });
  module.def("enter_layer", &Profiler::enter_layer);
  py::class_<Scope>(module, "Range")
      .def(py::init([](const Name& name) { return std::make_unique<Scope>(name.text); }))
      .def_static("compilation", &Scope::compilation, unlocked)
      .def("end_compilation", &Scope::end, unlocked)
      .def("end", &Scope::end);
}

}  // namespace stepscope::python
