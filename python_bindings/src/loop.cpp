#include <stepscope/loop_driver.h>

#include <memory>
#include <stdexcept>
#include <utility>

#include "batches.h"
#include "python_loop.h"
#include "step_exit.h"
#include "triggers.h"

namespace stepscope::python {
namespace {

using SharedLoop = std::shared_ptr<PythonLoop>;

class PythonGuard {
 public:
  /// Only a step or pass, and no phase, can be left unfinished.
  PythonGuard(SharedLoop loop, Guard guard, bool is_phase = false)
      : loop_(std::move(loop)), guard_(std::move(guard)), is_phase_(is_phase) {}
  PythonGuard(const PythonGuard&) = delete;
  PythonGuard& operator=(const PythonGuard&) = delete;
  ~PythonGuard() {
    if (!ended_ && !is_phase_) {
      report_dropping(*loop_);
    }
  }

  void enter() const {
    if (ended_) {
      throw std::logic_error("stepscope: this guard has ended; ask the loop for a new one");
    }
  }

  void end() {
    if (!std::exchange(ended_, true) && !is_phase_) {
      watch_.report_if_handling(*loop_);
    }
    guard_.end();
    loop_->loop().rethrow_hook_error();
  }

  void exit(const py::object& /*type*/, const py::object& exception, const py::object& /*trace*/) {
    ended_ = true;
    if (exception.is_none()) {
      loop_->loop().report_recovery();
      end();
      return;
    }
    is_phase_ ? loop_->report_exception(exception) : report_leaving(*loop_, exception, py::none());
    guard_.end();
  }

 private:
  SharedLoop loop_;
  Guard guard_;
  HandlerWatch watch_;
  bool is_phase_;
  bool ended_ = false;
};

class PythonDriver {
 public:
  explicit PythonDriver(SharedLoop loop) : loop_(std::move(loop)), driver_(loop_->loop()) {}

  LoopDriver& driver() { return driver_; }

  void begin_step() {
    driver_.begin_step();
    watch_ = {};
  }

  /// For a call that ends the open step.
  template <void (LoopDriver::*End)()>
  void end() {
    if (loop_->loop().context().in_step()) {
      watch_.report_if_handling(*loop_);
    }
    (driver_.*End)();
  }

 private:
  SharedLoop loop_;
  LoopDriver driver_;
  HandlerWatch watch_;
};

template <void (LoopDriver::*Method)()>
void drive(PythonDriver& self) {
  (self.driver().*Method)();
}

template <void (LoopDriver::*Method)(std::string_view)>
void drive_phase(PythonDriver& self, const Name& name) {
  (self.driver().*Method)(name.text);
}

void exit_loop(PythonLoop& loop, const py::object& /*type*/, const py::object& exception,
               const py::object& /*trace*/) {
  loop.report_exception(exception);
  exception.is_none() ? loop.finish() : loop.finish_quietly();
}

py::object validation(const SharedLoop& loop, const py::object& items) {
  if (items.is_none()) {
    return py::cast(std::make_unique<PythonGuard>(loop, loop->loop().validation()));
  }
  return py::cast(Batches{.loop = loop, .items = PythonItems(hold(items)), .is_validation = true});
}

void bind_driver(py::module_& module) {
  public_class<PythonDriver>(module, "LoopDriver")
      .def(py::init<SharedLoop>(), py::arg("loop").none(false))
      .def("begin_epoch", drive<&LoopDriver::begin_epoch>)
      .def("end_epoch", &PythonDriver::end<&LoopDriver::end_epoch>)
      .def("begin_fetch", drive<&LoopDriver::begin_fetch>)
      .def("begin_step", &PythonDriver::begin_step)
      .def("end_step", &PythonDriver::end<&LoopDriver::end_step>)
      .def("begin_phase", drive_phase<&LoopDriver::begin_phase>, "name"_a)
      .def("end_phase", drive_phase<&LoopDriver::end_phase>, "name"_a)
      .def("begin_validation", drive<&LoopDriver::begin_validation>)
      .def("end_validation", drive<&LoopDriver::end_validation>);
}

}  // namespace

void bind_loop(py::module_& module) {
  const auto itself = [](py::object self) { return self; };
  const py::class_<Hook, std::shared_ptr<Hook>> built_in_hook(module, "BuiltInHook");
  bind_batches(module);
  public_class<PythonGuard>(module, "Guard")
      .def("end", &PythonGuard::end)
      .def("__enter__",
           [](py::object self) {
             self.cast<const PythonGuard&>().enter();
             return self;
           })
      .def("__exit__", &PythonGuard::exit);

  public_class<PythonLoop, SharedLoop>(module, "Loop")
      .def(py::init([](std::int64_t first_step, std::int64_t first_epoch,
                       std::optional<std::int64_t> first_batch,
                       const std::optional<Checkpoint>& checkpoint,
                       const std::optional<py::function>& clock) {
             return std::make_shared<PythonLoop>(std::make_shared<Loop>(
                 to_loop_options(first_step, first_epoch, first_batch, checkpoint, clock)));
           }),
           py::kw_only(), "first_step"_a = 0, "first_epoch"_a = 0, "first_batch"_a = py::none(),
           "resume_from"_a = py::none(), "clock"_a = py::none())
      .def("add", &PythonLoop::add, "hook"_a, py::kw_only(), "priority"_a = 0,
           "trigger"_a = py::none())
      .def(
          "epoch",
          [](const SharedLoop& self, const py::object& items) {
            return Batches{.loop = self, .items = PythonItems(hold(items))};
          },
          "batches"_a)
      .def("step",
           [](const SharedLoop& self) {
             return std::make_unique<PythonGuard>(self, self->loop().step());
           })
      .def(
          "_phase",
          [](const SharedLoop& self, const Name& name) {
            return std::make_unique<PythonGuard>(self, self->loop().phase(name.text), true);
          },
          "name"_a)
      .def("validation", &validation, "batches"_a = py::none())
      .def(
          "log",
          [](const PythonLoop& self, const Name& name, const py::object& value) {
            self.loop().log(name.text, metric_value(name.text, value));
          },
          "name"_a, "value"_a)
      .def(
          "count",
          [](const PythonLoop& self, const Name& name, const py::object& amount) {
            self.loop().count(name.text, metric_value(name.text, amount));
          },
          "name"_a, "amount"_a)
      .def(
          "due",
          [](const PythonLoop& self, const py::object& trigger) {
            return self.loop().due(to_trigger(trigger));
          },
          "trigger"_a)
      .def("stop_requested", [](const PythonLoop& self) { return self.loop().stop_requested(); })
      .def("report_exception", &PythonLoop::report_exception, "exception"_a)
      .def("report_interruption", [](const PythonLoop& self) { self.loop().report_interruption(); })
      .def("report_recovery", [](const PythonLoop& self) { self.loop().report_recovery(); })
      .def("context", &PythonLoop::context)
      .def("finish", &PythonLoop::finish)
      .def("finished", [](const PythonLoop& self) { return self.loop().finished(); })
      .def("__enter__", itself)
      .def("__exit__", &exit_loop);
  bind_driver(module);
  module.def("finish_all_loops", &PythonLoop::finish_all);
}

}  // namespace stepscope::python
