#include "context.h"

#include <array>
#include <stdexcept>
#include <string_view>

#include "errors.h"
#include "values.h"

namespace stepscope::python {
namespace {

constexpr auto kOutcomeNames =
    std::to_array<std::string_view>({"completed", "left_early", "interrupted"});

Context& live(const ContextView& view) {
  if (view.context == nullptr) {
    throw std::logic_error("stepscope: this context's loop is gone; keep the Loop to read it");
  }
  return *view.context;
}

template <auto Method>
auto call(const ContextView& view) {
  return (live(view).*Method)();
}

template <auto Method>
double seconds_from(const ContextView& view) {
  return call<Method>(view).count();
}

template <Duration StepTimes::* Part>
double part(const StepTimes& times) {
  return (times.*Part).count();
}

template <NamedDurations StepTimes::* Parts>
py::dict parts(const StepTimes& times) {
  py::dict by_name;
  for (const auto& [name, duration] : times.*Parts) {
    by_name[text(name)] = duration.count();
  }
  return by_name;
}

}  // namespace

void bind_context(py::module_& module) {
  public_class<StepTimes>(module, "StepTimes")
      .def_property_readonly("wall", part<&StepTimes::wall>)
      .def_property_readonly("data", part<&StepTimes::data>)
      .def_property_readonly("validation", part<&StepTimes::validation>)
      .def_property_readonly("phases", parts<&StepTimes::phases>)
      .def_property_readonly("hooks", parts<&StepTimes::hooks>)
      .def_property_readonly("other", part<&StepTimes::other>);

  public_class<LoopPosition>(module, "LoopPosition")
      .def_readonly("steps_done", &LoopPosition::steps_done)
      .def_readonly("epoch", &LoopPosition::epoch)
      .def_readonly("batches_done", &LoopPosition::batches_done);

  public_class<ContextView>(module, "Context")
      .def("step", call<&Context::step>)
      .def("steps_done", call<&Context::steps_done>)
      .def("epoch", call<&Context::epoch>)
      .def("epoch_length", call<&Context::epoch_length>)
      .def("position", call<&Context::position>)
      .def("phase", call<&Context::phase>)
      .def("in_step", call<&Context::in_step>)
      .def("has_batch", call<&Context::has_batch>)
      .def("in_validation", call<&Context::in_validation>)
      .def(
          "metric",
          [](const ContextView& view, const Name& name) { return live(view).metric(name.text); },
          "name"_a)
      .def("metrics", call<&Context::metrics>)
      .def("logged_metrics", call<&Context::logged_metrics>)
      .def("counts",
           [](const ContextView& view) {
             py::dict by_name;
             for (const Count& count : live(view).counts()) {
               by_name[text(count.name)] = count.amount;
             }
             return by_name;
           })
      .def(
          "count",
          [](const ContextView& view, const Name& name, const py::object& amount) {
            live(view).count(name.text, metric_value(name.text, amount));
          },
          "name"_a, "amount"_a)
      .def("waiting_metrics", call<&Context::waiting_metrics>)
      .def(
          "log",
          [](const ContextView& view, const Name& name, const py::object& value) {
            live(view).log(name.text, metric_value(name.text, value));
          },
          "name"_a, "value"_a)
      .def("run_duration", seconds_from<&Context::run_duration>)
      .def("step_times", call<&Context::step_times>)
      .def("phase_duration", seconds_from<&Context::phase_duration>)
      .def("exception",
           [](const ContextView& view) { return exception_object(live(view).exception()); })
      .def("failing", call<&Context::failing>)
      .def("step_outcome",
           [](const ContextView& view) {
             return kOutcomeNames.at(static_cast<std::size_t>(live(view).step_outcome()));
           })
      .def("request_stop", call<&Context::request_stop>)
      .def("stop_requested", call<&Context::stop_requested>)
      .def("has_trigger", call<&Context::has_trigger>);
}

}  // namespace stepscope::python
