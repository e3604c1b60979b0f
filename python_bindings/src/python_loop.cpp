#include "python_loop.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "context.h"
#include "errors.h"
#include "python_hook.h"
#include "triggers.h"

namespace stepscope::python {
namespace {

/// Under Python's lock. Never destroyed, since loops can outlive static objects.
std::vector<PythonLoop*>& live_loops() {
  static auto* const loops = new std::vector<PythonLoop*>;
  return *loops;
}

}  // namespace

PythonLoop::PythonLoop(std::shared_ptr<Loop> loop)
    : loop_(std::move(loop)), context_(hold(py::cast(ContextView{&loop_->context()}))) {
  live_loops().push_back(this);
}

PythonLoop::~PythonLoop() {  // NOLINT(bugprone-exception-escape): the cast is to the object's type.
  std::erase(live_loops(), this);
  finish_quietly();
  context_->cast<ContextView&>().context = nullptr;
}

py::object PythonLoop::add(const py::object& hook, int priority, const py::object& trigger) {
  if (std::ranges::any_of(held_, [&](const Held& held) { return held->is(hook); })) {
    throw py::value_error("stepscope: this " + std::string(Py_TYPE(hook.ptr())->tp_name) +
                          " is in the loop already; add each hook once");
  }
  const Held held = hold(hook);
  loop_->add(to_hook(held, context_), {.priority = priority, .trigger = to_trigger(trigger)});
  held_.push_back(held);
  return hook;
}

Held PythonLoop::hold_until_finished(py::object object) {
  return held_.emplace_back(hold(std::move(object)));
}

void PythonLoop::report_exception(py::handle exception) const {
  if (const std::exception_ptr passing = passing_exception(exception);
      passing && !loop_->finished()) {
    loop_->report_exception(passing);
  }
}

void PythonLoop::finish() {
  try {
    const py::gil_scoped_release while_files_are_written;
    loop_->finish();
  } catch (...) {
    release();
    throw;
  }
  release();
}

void PythonLoop::finish_quietly() noexcept {
  try {
    if (const Context& context = loop_->context(); context.in_step() && !context.failing()) {
      loop_->report_exception(nullptr);  // Nobody told us what cut this step short.
    }
    loop_->finish();
  } catch (...) {
    print_exception(std::current_exception());
  }
  release();
}

void PythonLoop::finish_all() {
  std::vector<std::shared_ptr<PythonLoop>> loops;
  loops.reserve(live_loops().size());
  for (PythonLoop* loop : live_loops()) {
    loops.push_back(loop->shared_from_this());
  }
  for (const auto& loop : loops) {
    loop->finish_quietly();
  }
}

void PythonLoop::release() {
  if (loop_->finished()) {
    loop_->report_exception(nullptr);  // Its traceback holds the user's model.
    for (const Held& held : std::exchange(held_, {})) {
      *held = py::none();
    }
  }
}

LoopOptions to_loop_options(std::int64_t first_step, std::int64_t first_epoch,
                            std::optional<std::int64_t> first_batch,
                            const std::optional<Checkpoint>& checkpoint,
                            const std::optional<py::function>& clock) {
  if (checkpoint && (first_step != 0 || first_epoch != 0 || first_batch)) {
    throw py::value_error(
        "stepscope: resume_from sets first_step, first_epoch and first_batch; leave them out");
  }
  LoopOptions options = checkpoint ? resume_from(checkpoint)
                                   : LoopOptions{.first_step = first_step,
                                                 .first_epoch = first_epoch,
                                                 .first_batch = first_batch};
  if (clock) {
    options.clock = [function = hold(*clock)] {
      const py::gil_scoped_acquire lock;
      try {
        return std::chrono::round<std::chrono::nanoseconds>(Duration((*function)().cast<double>()));
      } catch (...) {
        print_exception(std::current_exception());  // Destructors read the clock.
        return std::chrono::nanoseconds();
      }
    };
  }
  return options;
}

}  // namespace stepscope::python
