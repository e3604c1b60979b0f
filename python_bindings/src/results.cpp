#include <stepscope/export_files.h>
#include <stepscope/profile.h>

#include <memory>
#include <utility>

#include "rows.h"

namespace stepscope::python {
namespace {

using SharedEvent = std::shared_ptr<Event>;

/// torch's list of events can also be grouped and exported, which takes the profile.
struct PythonEventList : EventList {
  Profile profile;
  bool include_validation = false;
};

/// `owner` keeps the whole list alive, and Python has no const.
SharedEvent share(const auto& owner, const Event* event) {
  return event != nullptr ? SharedEvent(owner, const_cast<Event*>(event)) : nullptr;
}

void bind_key_averages(py::module_& module) {
  auto row = public_class<KeyAverage>(module, "KeyAverage");
  row_fields(row)
      .add("key", &KeyAverage::key)
      .add("count", &KeyAverage::count)
      .add("is_user_annotation", &KeyAverage::is_user_annotation)
      .add("input_shapes", &KeyAverage::input_shapes)
      .add("input_dtypes", &KeyAverage::input_dtypes)
      .add("input_tensor_lists", &KeyAverage::input_tensor_lists)
      .add("phase", &KeyAverage::phase)
      .add("thread", &KeyAverage::thread)
      .add("thread_name", &KeyAverage::thread_name)
      .add("stack", &KeyAverage::stack)
      .add("cpu_time_total", &KeyAverage::cpu_time_total)
      .add("self_cpu_time_total", &KeyAverage::self_cpu_time_total)
      .add("cpu_time", &KeyAverage::cpu_time)
      .add("min", &KeyAverage::min)
      .add("max", &KeyAverage::max)
      .add("p50", &KeyAverage::p50)
      .add("p95", &KeyAverage::p95)
      .add("p99", &KeyAverage::p99)
      .add("device_time_total", &KeyAverage::device_time_total)
      .add("self_device_time_total", &KeyAverage::self_device_time_total)
      .add("cpu_memory_usage", &KeyAverage::cpu_memory_usage)
      .add("self_cpu_memory_usage", &KeyAverage::self_cpu_memory_usage)
      .add_count("flops", &KeyAverage::flops)
      .add("on_device", &KeyAverage::on_device)
      .add("device_time", &KeyAverage::device_time)
      .add("device_memory_usage", &KeyAverage::device_memory_usage)
      .add("self_device_memory_usage", &KeyAverage::self_device_memory_usage)
      .add("layer", &KeyAverage::layer)
      .add("allocated_bytes", &KeyAverage::allocated_bytes)
      .add("self_allocated_bytes", &KeyAverage::self_allocated_bytes)
      .add("freed_bytes", &KeyAverage::freed_bytes)
      .add("peak_bytes", &KeyAverage::peak_bytes)
      .add_count("bytes_moved", &KeyAverage::bytes_moved)
      .add("flops_per_second", &KeyAverage::flops_per_second)
      .add("arithmetic_intensity", &KeyAverage::arithmetic_intensity)
      .add("peak_share", &KeyAverage::peak_share)
      .add("other_shapes", &KeyAverage::other_shapes)
      .add("location", &KeyAverage::location);

  auto rows = public_class<KeyAverages>(module, "KeyAverages");
  def_row_list<KeyAverage>(rows,
                           [](const KeyAverages& self, std::size_t index) { return self[index]; });
  def_table(rows, "to_markdown", &KeyAverages::to_markdown);
  def_table(rows, "to_json", &KeyAverages::to_json);
  def_table(rows, "to_csv", &KeyAverages::to_csv);
  rows.def("recorded_steps", &KeyAverages::recorded_steps)
      .def("compilation_time", &KeyAverages::compilation_time)
      .def("total_average", &KeyAverages::total_average)
      .def_property_readonly("self_cpu_time_total", &KeyAverages::self_cpu_time_total)
      .def_property_readonly("self_device_time_total", &KeyAverages::self_device_time_total);
}

py::list kernels_of(const Event& event) {
  py::list kernels;
  for (const LaunchedKernel& kernel : event.kernels) {
    kernels.append(py::module_::import("torch.autograd.profiler_util")
                       .attr("Kernel")(text(kernel.name), kernel.device, kernel.duration));
  }
  return kernels;
}

py::object value_from(const std::string& spelling) {
  return spelling.empty()
             ? py::none()
             : py::module_::import("stepscope._call_values").attr("value_from")(text(spelling));
}

py::object concrete_inputs_of(const Event& event) {
  if (!event.concrete_inputs) {
    return py::none();
  }
  py::list values;
  for (const std::string& spelling : *event.concrete_inputs) {
    values.append(value_from(spelling));
  }
  return values;
}

py::object kwinputs_of(const Event& event) {
  if (!event.kwinputs) {
    return py::none();
  }
  py::dict values;
  for (const auto& [name, spelling] : *event.kwinputs) {
    values[text(name)] = value_from(spelling);
  }
  return values;
}

void bind_event(py::module_& module) {
  auto event = public_class<Event, SharedEvent>(module, "Event");
  row_fields(event)
      .add("name", &Event::name)
      .add("is_user_annotation", &Event::is_user_annotation)
      .add("is_async", &Event::is_async)
      .add("thread", &Event::thread)
      .add("step", &Event::step)
      .add("sequence_nr", &Event::sequence_nr)
      .add("start", &Event::start)
      .add("end", &Event::end)
      .add("cpu_time_total", &Event::cpu_time_total)
      .add("self_cpu_time_total", &Event::self_cpu_time_total)
      .add("input_shapes", &Event::input_shapes)
      .add("input_dtypes", &Event::input_dtypes)
      .add("stack", &Event::stack)
      .add("cpu_memory_usage", &Event::cpu_memory_usage)
      .add("self_cpu_memory_usage", &Event::self_cpu_memory_usage)
      .add("device_time_total", &Event::device_time_total)
      .add("self_device_time_total", &Event::self_device_time_total)
      .add("device_memory_usage", &Event::device_memory_usage)
      .add("self_device_memory_usage", &Event::self_device_memory_usage)
      .add("layer", &Event::layer)
      .add_count("flops", &Event::flops)
      .add("id", &Event::id)
      .add("scope", &Event::scope)
      .add("on_device", &Event::on_device)
      .add("device_index", &Event::device_index)
      .add_getter("kernels", kernels_of)
      .add_getter("concrete_inputs", concrete_inputs_of)
      .add_getter("kwinputs", kwinputs_of);
  event.def_property_readonly("key", [](const Event& self) { return text(self.name); })
      .def_property_readonly("count", [](const Event& /*self*/) { return 1; })
      .def_readonly("device_resource_id", &Event::thread)
      .def_readonly("cpu_time", &Event::cpu_time_total)
      .def_readonly("device_time", &Event::device_time_total)
      .def_property_readonly("time_range",
                             [](const Event& self) {
                               return py::module_::import("torch.autograd.profiler_util")
                                   .attr("Interval")(self.start, self.end);
                             })
      .def_property_readonly("cpu_parent",
                             [](const SharedEvent& self) { return share(self, self->cpu_parent); })
      .def_property_readonly("cpu_children", [](const SharedEvent& self) {
        py::list children;
        for (const Event* child : self->cpu_children) {
          children.append(share(self, child));
        }
        return children;
      });
}

void bind_event_list(py::module_& module) {
  auto events = public_class<PythonEventList>(module, "EventList");
  def_row_list<Event>(events, [](const EventList& self, std::size_t index) {
    return share(std::make_shared<EventList>(self), &self[index]);
  });
  def_key_averages(events, [](const PythonEventList& self, GroupingOptions grouping) {
    grouping.include_validation = grouping.include_validation || self.include_validation;
    return self.profile.key_averages(grouping);
  });
  events.def("total_average", [](const py::object& self) -> py::object {
    return self.attr("key_averages")().attr("total_average")();
  });
  events.def(
      "export_chrome_trace",
      [](const PythonEventList& self, const std::filesystem::path& path) {
        export_chrome_trace(self.profile, path);
      },
      "path"_a, py::call_guard<py::gil_scoped_release>());
  events.def_property_readonly("self_cpu_time_total", [](const PythonEventList& self) {
    double total = 0;
    for (const Event& event : self) {
      total += event.self_cpu_time_total;
    }
    return total;
  });
}

void bind_step_history(py::module_& module) {
  auto span = public_class<StepSpan>(module, "StepSpan");
  Fields(span)
      .add("first_step", &StepSpan::first_step)
      .add("steps", &StepSpan::steps)
      .add("mean", &StepSpan::mean)
      .add("max", &StepSpan::max);
  auto history = public_class<StepHistory>(module, "StepHistory");
  def_to_pandas(history, "spans");
  history.def_readonly("steps", &StepHistory::steps)
      .def_readonly("mean", &StepHistory::mean)
      .def_readonly("min", &StepHistory::min)
      .def_readonly("max", &StepHistory::max)
      .def_readonly("p50", &StepHistory::p50)
      .def_readonly("p95", &StepHistory::p95)
      .def_readonly("p99", &StepHistory::p99)
      .def_readonly("slowest_step", &StepHistory::slowest_step)
      .def_property_readonly("spans", [](const StepHistory& self) { return to_rows(self.spans); })
      .def_readonly("latest", &StepHistory::latest);
}

void bind_profile(py::module_& module) {
  public_class<Losses>(module, "Losses")
      .def_readonly("unkeyed_calls", &Losses::unkeyed_calls)
      .def_readonly("cut_ranges", &Losses::cut_ranges)
      .def_readonly("dropped_events", &Losses::dropped_events)
      .def_readonly("evicted_events", &Losses::evicted_events)
      .def_readonly("unwritten_traces", &Losses::unwritten_traces)
      .def_readonly("deleted_traces", &Losses::deleted_traces)
      .def_readonly("damaged_events", &Losses::damaged_events)
      .def_readonly("dropped_device_records", &Losses::dropped_device_records);

  public_class<RunStatus>(module, "RunStatus")
      .def_readonly("number", &RunStatus::number)
      .def_readonly("count", &RunStatus::count)
      .def_property_readonly("state", [](const RunStatus& self) { return name_of(self.state); })
      .def_property_readonly("headlines",
                             [](const RunStatus& self) { return to_python(self.headlines); });

  const py::call_guard<py::gil_scoped_release> unlocked;
  auto profile = public_class<Profile>(module, "Profile");
  def_key_averages(profile, &Profile::key_averages);
  profile
      .def(
          "events",
          [](const Profile& self, bool include_validation, bool include_device_work) {
            return PythonEventList{self.events({.include_validation = include_validation,
                                                .include_device_work = include_device_work}),
                                   self, include_validation};
          },
          py::kw_only(), "include_validation"_a = false, "include_device_work"_a = false, unlocked)
      .def("layers", &Profile::layers, unlocked)
      .def("ranges", &Profile::ranges, unlocked)
      .def(
          "lines",
          [](const Profile& self, bool whole_run) { return self.lines({.whole_run = whole_run}); },
          py::kw_only(), "whole_run"_a = false, unlocked)
      .def("folded_stacks", &folded_stacks, unlocked)
      .def("recorded_steps", &Profile::recorded_steps)
      .def("rank", &Profile::rank)
      .def("ranks", &Profile::ranks)
      .def("engine", &Profile::engine)
      .def("losses", &Profile::losses)
      .def("run_status", &Profile::run_status)
      .def("warnings", [](const Profile& self) { return to_python(self.warnings()); })
      .def("estimated_cost", &Profile::estimated_cost)
      .def("measured_overhead", &Profile::measured_overhead)
      .def("step_history", &Profile::step_history)
      .def("export_chrome_trace", &export_chrome_trace, "path"_a, unlocked)
      .def("export_stacks", &export_stacks, "path"_a, unlocked);
  module.def("combine", &combine, unlocked);
}

}  // namespace

void bind_results(py::module_& module) {
  bind_key_averages(module);
  bind_event(module);
  bind_event_list(module);
  bind_step_history(module);
  bind_profile(module);
}

}  // namespace stepscope::python
