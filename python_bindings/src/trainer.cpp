#include <stepscope/trainer.h>

#include <functional>
#include <memory>
#include <stdexcept>
#include <utility>

#include "python_items.h"
#include "python_loop.h"
#include "triggers.h"

namespace stepscope::python {
namespace {

using BatchFunction = std::function<void(py::object&)>;

bool needs_two_arguments(const py::function& function) {
  try {
    py::module_::import("inspect").attr("signature")(function).attr("bind")(py::none());
    return false;
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_TypeError) && !error.matches(PyExc_ValueError)) {
      throw;
    }
    return error.matches(PyExc_TypeError);  // A built-in with no signature raises ValueError.
  }
}

std::optional<double> loss_in(const py::object& result) {
  if (result.is_none()) {
    return std::nullopt;
  }
  return py::module_::import("stepscope._numbers")
      .attr("loss_in")(result)
      .cast<std::optional<double>>();
}

void refuse_iterator(const py::object& batches) {
  if (PyIter_Check(batches.ptr()) != 0) {
    throw py::value_error("stepscope: " + describe(batches) +
                          " would be empty after one pass; use a list or a data loader");
  }
}

class PythonTrainer {
 public:
  PythonTrainer(const py::function& step, std::int64_t first_step, std::int64_t first_epoch,
                std::optional<std::int64_t> first_batch,
                const std::optional<Checkpoint>& checkpoint,
                const std::optional<py::function>& clock)
      : trainer_(std::make_shared<Trainer<BatchFunction>>(
            [this](py::object& batch) { step_(batch); },
            to_loop_options(first_step, first_epoch, first_batch, checkpoint, clock))),
        loop_(std::make_shared<PythonLoop>(std::shared_ptr<Loop>(trainer_, &trainer_->loop()))),
        step_(to_batch_function(step)) {}
  PythonTrainer(const PythonTrainer&) = delete;
  PythonTrainer& operator=(const PythonTrainer&) = delete;
  ~PythonTrainer() = default;

  [[nodiscard]] std::shared_ptr<PythonLoop> loop() const { return loop_; }

  [[nodiscard]] py::object add(const py::object& hook, int priority,
                               const py::object& trigger) const {
    return loop_->add(hook, priority, trigger);
  }

  PythonTrainer& validate(const py::object& batches, const py::function& function,
                          const py::object& trigger) {
    if (fitted_) {
      throw std::logic_error("stepscope: validate() was called after fit(); call it before");
    }
    refuse_iterator(batches);
    trainer_->validate(PythonItems(loop_->hold_until_finished(batches)),
                       to_batch_function(function), to_trigger(trigger));
    return *this;
  }

  void fit(const py::object& batches, std::optional<std::int64_t> epochs,
           std::optional<std::int64_t> max_steps) {
    PythonItems items(hold(batches));
    if (epochs > 1) {
      refuse_iterator(batches);
    }
    if (std::exchange(fitted_, true)) {
      throw std::logic_error(
          "stepscope: fit() finishes the run, so it runs once; use a new Trainer");
    }
    try {
      trainer_->fit(items, {.epochs = epochs, .max_steps = max_steps});
    } catch (...) {
      loop_->finish_quietly();  // No destructor will: the traceback keeps this trainer alive.
      throw;
    }
    loop_->finish();
  }

 private:
  BatchFunction to_batch_function(const py::function& function) {
    return [this, held = loop_->hold_until_finished(function),
            takes_loop = needs_two_arguments(function)](py::object& batch) {
      const py::object result = takes_loop ? (*held)(batch, loop_) : (*held)(batch);
      if (const std::optional<double> loss = loss_in(result)) {
        loop_->loop().log("loss", *loss);
      }
    };
  }

  std::shared_ptr<Trainer<BatchFunction>> trainer_;
  std::shared_ptr<PythonLoop> loop_;
  BatchFunction step_;
  bool fitted_ = false;
};

}  // namespace

void bind_trainer(py::module_& module) {
  public_class<PythonTrainer>(module, "Trainer")
      .def(py::init<const py::function&, std::int64_t, std::int64_t, std::optional<std::int64_t>,
                    const std::optional<Checkpoint>&, const std::optional<py::function>&>(),
           "step_function"_a, py::kw_only(), "first_step"_a = 0, "first_epoch"_a = 0,
           "first_batch"_a = py::none(), "resume_from"_a = py::none(), "clock"_a = py::none())
      .def("add", &PythonTrainer::add, "hook"_a, py::kw_only(), "priority"_a = 0,
           "trigger"_a = py::none())
      .def("validate", &PythonTrainer::validate, "batches"_a, "function"_a,
           "trigger"_a = py::none(), py::return_value_policy::reference)
      .def("fit", &PythonTrainer::fit, "batches"_a, py::kw_only(), "epochs"_a = py::none(),
           "max_steps"_a = py::none())
      .def("loop", &PythonTrainer::loop);
}

}  // namespace stepscope::python
