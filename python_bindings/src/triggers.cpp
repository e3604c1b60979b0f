// Triggers and schedules: the two ways to choose steps.

#include "triggers.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string>

#include "values.h"

namespace stepscope::python {
namespace {

// In the order of `ProfilerAction`.
constexpr std::array kProfilerActionNames{"NONE", "WARMUP", "RECORD", "RECORD_AND_SAVE"};

ProfilerAction to_action(const py::object& action) {
  const py::object name = py::getattr(action, "name", action);
  if (py::isinstance<py::str>(name)) {
    const auto* known =
        std::ranges::find(kProfilerActionNames, name.attr("upper")().cast<std::string>());
    if (known != kProfilerActionNames.end()) {
      return static_cast<ProfilerAction>(known - kProfilerActionNames.begin());
    }
  }
  throw py::value_error("stepscope: the schedule returned " + describe(action) +
                        "; return ProfilerAction.NONE, WARMUP, RECORD or RECORD_AND_SAVE");
}

Schedule make_schedule(std::int64_t wait, std::int64_t warmup, std::int64_t active,
                       std::int64_t repeat, std::int64_t skip_first, bool skip_first_wait) {
  const Schedule schedule{wait, warmup, active, repeat, skip_first, skip_first_wait};
  schedule.validate();
  return schedule;
}

py::tuple fields_of(const Schedule& schedule) {
  return py::make_tuple(schedule.wait, schedule.warmup, schedule.active, schedule.repeat,
                        schedule.skip_first, schedule.skip_first_wait);
}

void bind_schedule(py::module_& module) {
  public_class<Schedule>(module, "Schedule")
      .def(py::init(&make_schedule), "wait"_a = 0, "warmup"_a = 0, "active"_a = 1, "repeat"_a = 0,
           "skip_first"_a = 0, "skip_first_wait"_a = false)
      .def_readonly("wait", &Schedule::wait)
      .def_readonly("warmup", &Schedule::warmup)
      .def_readonly("active", &Schedule::active)
      .def_readonly("repeat", &Schedule::repeat)
      .def_readonly("skip_first", &Schedule::skip_first)
      .def_readonly("skip_first_wait", &Schedule::skip_first_wait)
      .def(
          "__call__",
          [](const Schedule& schedule, std::int64_t step) -> py::object {
            const char* name = kProfilerActionNames.at(static_cast<std::size_t>(schedule(step)));
            return py::module_::import("torch.profiler").attr("ProfilerAction").attr(name);
          },
          "step"_a)
      .def("__reduce__",
           [](const Schedule& schedule) {
             return py::make_tuple(py::type::of<Schedule>(), fields_of(schedule));
           })
      .def("__repr__", [](const Schedule& schedule) {
        return py::str(
                   "Schedule(wait={}, warmup={}, active={}, repeat={}, skip_first={}, "
                   "skip_first_wait={})")
            .format(*fields_of(schedule));
      });
}

}  // namespace

Trigger to_trigger(const py::object& trigger) {
  if (trigger.is_none()) {
    return {};
  }
  if (py::isinstance<Trigger>(trigger)) {
    return trigger.cast<Trigger>();
  }
  if (PyCallable_Check(trigger.ptr()) == 0) {
    throw py::type_error("stepscope: the trigger is " + describe(trigger) +
                         "; use one such as every(100), or a function of the steps done");
  }
  return [predicate = hold(trigger)](std::int64_t steps_done) {
    const py::gil_scoped_acquire lock;
    return static_cast<bool>(py::bool_((*predicate)(steps_done)));
  };
}

std::function<ProfilerAction(std::int64_t)> to_schedule(const py::object& schedule) {
  if (py::isinstance<Schedule>(schedule)) {
    return schedule.cast<Schedule>();
  }
  return [function = hold(schedule.cast<py::function>())](std::int64_t step) {
    const py::gil_scoped_acquire lock;
    return to_action((*function)(step));
  };
}

void bind_triggers(py::module_& module) {
  const auto both = [](const Trigger& self, const py::object& other) {
    return self && to_trigger(other);
  };
  const auto either = [](const Trigger& self, const py::object& other) {
    return self || to_trigger(other);
  };
  public_class<Trigger>(module, "Trigger")
      .def(py::init(&to_trigger), "predicate"_a = py::none())
      .def("__call__", &Trigger::operator(), "steps_done"_a)
      .def("__and__", both)
      .def("__rand__", both)
      .def("__or__", either)
      .def("__ror__", either)
      .def("__invert__", [](const Trigger& self) { return !self; })
      .def("__bool__", [](const Trigger& /*self*/) -> bool {
        throw py::type_error("stepscope: combine triggers with &, | and ~, not and, or and not");
      });
  module.def("every", &every, "interval"_a);
  module.def("once", &once, "count"_a);
  module.def("after", &after, "count"_a);
  module.def("before", &before, "count"_a);
  module.def("doubling", &doubling, "cap"_a = std::numeric_limits<std::int64_t>::max());
  bind_schedule(module);
}

}  // namespace stepscope::python
