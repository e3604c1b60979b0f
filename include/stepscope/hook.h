#pragma once

#include <stepscope/context.h>
#include <stepscope/export.h>
#include <stepscope/trigger.h>

#include <string>

namespace stepscope {

/// Code that a `Loop` calls as training goes. Begins run by priority, then by order of adding;
/// ends run in reverse. Every begin gets its end.
class STEPSCOPE_API Hook {
 public:
  virtual ~Hook() = default;

  virtual void on_run_begin(Context& /*context*/) {}
  virtual void on_epoch_begin(Context& /*context*/) {}
  /// A fetch that finds the range empty gets this pair too, but makes no step.
  virtual void on_fetch_begin(Context& /*context*/) {}
  virtual void on_fetch_end(Context& /*context*/) {}
  virtual void on_step_begin(Context& /*context*/) {}
  virtual void on_phase_begin(Context& /*context*/) {}
  virtual void on_phase_end(Context& /*context*/) {}
  virtual void on_step_end(Context& /*context*/) {}
  /// After every hook's `on_step_end`, so `step_times()` is final. Its own time is in no step.
  virtual void on_step_timed(Context& /*context*/) {}
  virtual void on_validation_begin(Context& /*context*/) {}
  /// The pass has ended; its metrics are in the context.
  virtual void on_validation(Context& /*context*/) {}
  virtual void on_epoch_end(Context& /*context*/) {}
  /// Called once for an exception, before the ends that it causes.
  virtual void on_exception(Context& /*context*/) {}
  virtual void on_run_end(Context& /*context*/) {}

  /// The label for this hook's time. By default, the name of its class.
  [[nodiscard]] virtual std::string name() const;

  /// A hook that measures the others returns true. Its begins then run before theirs and its ends
  /// after, whatever the priorities, and it gets the two calls below round each of their calls.
  [[nodiscard]] virtual bool encloses_other_hooks() const { return false; }
  virtual void on_hook_begin(Context& /*context*/, const std::string& /*hook_name*/) {}
  virtual void on_hook_end(Context& /*context*/, const std::string& /*hook_name*/) {}
};

struct HookOptions {
  int priority = 0;   ///< Lower begins first.
  Trigger trigger{};  ///< Gates the fetch, step and phase callbacks, a whole step at a time.
};

}  // namespace stepscope
