#pragma once

#include <stepscope/export.h>
#include <stepscope/profiler.h>
#include <stepscope/step_figures.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace stepscope {

/// Runs a `Profiler` from a loop that knows where its steps begin and end, in place of `start()`,
/// `step()` and `stop()`. It is what `ProfilingHook` is made of. Calls that do not apply, such as a
/// phase in a step that is not recorded, do nothing.
class STEPSCOPE_API ProfilerDriver {
 public:
  explicit ProfilerDriver(Profiler& profiler) : profiler_(&profiler) {}

  void start(std::int64_t first_step);
  void stop();

  /// Begins a step that counts only if `begin_step` follows; `pause` drops it.
  void begin_fetch(std::int64_t step);
  void end_fetch();
  void begin_step(std::int64_t step);
  /// If `next_follows`, other threads are still recorded until the next step begins.
  void end_step(bool next_follows = true);
  /// Says that no step is about to begin.
  void pause();
  /// Pauses, and saves the trace under `TracePer::epoch`.
  void end_epoch();

  /// Keeps readings of the machine, such as `SystemMonitorHook`'s, for the report's curves.
  void add_system_sample(std::int64_t step, std::map<std::string, double> figures);

  /// Call it just before `end_step`.
  void add_figures(const StepFigures& figures);
  /// For a save that has just ended, and was not marked as the phase `checkpoint`.
  void add_checkpoint_time(std::chrono::duration<double> time);
  /// As `Profiler::take_metrics`, but of one step that took `time`.
  [[nodiscard]] std::map<std::string, double> metrics_of(std::chrono::duration<double> time,
                                                         const StepFigures& figures) const;

  void begin_phase(std::string_view name);
  void end_phase(std::string_view name);
  void begin_hook(std::string_view name);
  void end_hook(std::string_view name);
  /// A pass between steps is recorded if the step before it was.
  void begin_validation();
  void end_validation(bool next_follows = true);

 private:
  Profiler* profiler_;
  std::shared_ptr<detail::Session> session_;
};

}  // namespace stepscope
