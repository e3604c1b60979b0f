#pragma once

#include <stepscope/checkpoint.h>
#include <stepscope/loop.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "values.h"

namespace stepscope::python {

/// Python's `Loop`. Python's collector cannot see through C++, so the hooks and functions that it
/// holds are let go when the run finishes.
class PythonLoop : public std::enable_shared_from_this<PythonLoop> {
 public:
  explicit PythonLoop(std::shared_ptr<Loop> loop);
  PythonLoop(const PythonLoop&) = delete;
  PythonLoop& operator=(const PythonLoop&) = delete;
  ~PythonLoop();

  [[nodiscard]] Loop& loop() const { return *loop_; }
  [[nodiscard]] py::object context() const { return *context_; }

  py::object add(const py::object& hook, int priority, const py::object& trigger);
  Held hold_until_finished(py::object object);

  /// Does nothing for `None`.
  void report_exception(py::handle exception) const;
  void finish();
  /// Prints what `finish` would have raised, so that an exception that is passing stays as it is.
  void finish_quietly() noexcept;

  /// For when Python exits: hooks must get their ends while they can still run.
  static void finish_all();

 private:
  void release();

  std::shared_ptr<Loop> loop_;
  Held context_;
  std::vector<Held> held_;
};

LoopOptions to_loop_options(std::int64_t first_step, std::int64_t first_epoch,
                            std::optional<std::int64_t> first_batch,
                            const std::optional<Checkpoint>& checkpoint,
                            const std::optional<py::function>& clock);

}  // namespace stepscope::python
