#pragma once

#include <stepscope/export.h>
#include <stepscope/step_figures.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace stepscope {

namespace detail {
class Run;
}

using Duration = std::chrono::duration<double>;
using NamedDurations = std::map<std::string, Duration, std::less<>>;

/// A step's wall time, split so that the parts add up to it. Each instant counts once, for the
/// innermost part that covers it.
struct StepTimes {
  Duration wall{};
  Duration data{};
  Duration validation{};  ///< Includes phases inside the pass.
  NamedDurations phases{};
  NamedDurations hooks{};  ///< By `Hook::name()`.
  Duration other{};
};

/// How a step ended.
enum class StepOutcome : std::uint8_t {
  completed,   ///< Its guard ended, or the loop asked for the next batch.
  left_early,  ///< By `break` or `return`, which may have come before the step's last update.
  interrupted  ///< By an exception, or in a way that may hide one.
};

/// Where a resumed run would go on. An epoch that ended before its range did still has batches to
/// come, so `epoch` stays at that epoch.
struct LoopPosition {
  std::int64_t steps_done = 0;
  std::int64_t epoch = 0;
  std::int64_t batches_done = 0;  ///< Of that epoch.
};

/// The numbers that hooks carry over into a resumed run, by owner and then by name.
using HookState = std::map<std::string, std::map<std::string, double>>;

/// A hook's view of the loop.
class STEPSCOPE_API Context {
 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() = default;

  /// The open step's number or, between steps, the next one's.
  [[nodiscard]] std::int64_t step() const;
  /// The count that triggers test: the open step counts as done.
  [[nodiscard]] std::int64_t steps_done() const;
  /// The open epoch's number or, between epochs, the next one's.
  [[nodiscard]] std::int64_t epoch() const;
  /// The open epoch's number of batches, if its range has a `size()`. Only this call asks for it.
  [[nodiscard]] std::optional<std::int64_t> epoch_length() const;
  /// The open step counts as done.
  [[nodiscard]] LoopPosition position() const;
  /// Shared by a run and the runs that resume it from its checkpoints.
  [[nodiscard]] const std::string& training_id() const;
  /// Whether `training_id()` was given in `LoopOptions`, as `resume_from` does.
  [[nodiscard]] bool has_inherited_id() const;
  /// It starts as `LoopOptions::hook_state`, and is saved with each checkpoint.
  [[nodiscard]] const HookState& hook_state() const;
  /// Empty if `owner` has none.
  [[nodiscard]] HookState::mapped_type hook_state(const std::string& owner) const;
  /// Replaces `owner`'s numbers, and then calls the listeners.
  void set_hook_state(const std::string& owner, HookState::mapped_type numbers);
  /// The loop keeps `listener` for as long as it keeps its hooks.
  void listen_to_hook_state(std::function<void()> listener);
  /// The innermost open phase: "data" during a fetch, empty if there is none.
  [[nodiscard]] std::string phase() const;
  /// True from `on_step_begin` to `on_step_end`.
  [[nodiscard]] bool in_step() const;
  /// In `on_fetch_end`: whether the fetch gave a batch, so that a step follows.
  [[nodiscard]] bool has_batch() const;
  /// True from `on_validation_begin` to `on_validation`.
  [[nodiscard]] bool in_validation() const;

  /// The mean of what was logged under `name`: in the open validation pass if there is one,
  /// otherwise in the latest step. A count is a metric too, as are those of a metric source.
  [[nodiscard]] std::optional<double> metric(std::string_view name) const;
  [[nodiscard]] std::map<std::string, double> metrics() const;
  /// Only what `log` was given.
  [[nodiscard]] std::map<std::string, double> logged_metrics() const;
  /// Between steps, those logged since the latest, which wait for the next.
  [[nodiscard]] std::map<std::string, double> waiting_metrics() const;
  /// As `Loop::log`.
  void log(std::string_view name, double value);
  /// As `Loop::count`.
  void count(std::string_view name, double amount);
  /// Of the open validation pass if there is one, otherwise of the latest step.
  [[nodiscard]] std::span<const Count> counts() const;
  /// `source` gives metrics whose names start with "stepscope/", for a step that is ending or has
  /// ended. It is called only when they are read, and not after the run.
  void add_metric_source(std::function<std::map<std::string, double>(const Context&)> source);

  /// For a hook that has just saved a checkpoint, so that a profiler can tell it from training.
  void add_checkpoint_time(Duration time);
  /// The sum of those times.
  [[nodiscard]] Duration checkpoint_time() const;

  [[nodiscard]] Duration run_duration() const;
  /// The open step's times so far or, between steps, the latest step's.
  [[nodiscard]] StepTimes step_times() const;
  /// The wall time of the innermost open phase, fetch or validation pass so far.
  [[nodiscard]] Duration phase_duration() const;

  /// The exception that is passing. Null if there is none, and also if only a guard's destructor
  /// noticed it, since that cannot reach the exception.
  [[nodiscard]] std::exception_ptr exception() const;
  /// Whether an exception is passing or may be, within reach or not, or a hook has just thrown one.
  [[nodiscard]] bool failing() const;
  /// From `on_step_end` until the next step begins, how the step ended. Otherwise `completed`.
  [[nodiscard]] StepOutcome step_outcome() const;

  /// Ends the epoch after this step and empties all later ones.
  void request_stop();
  [[nodiscard]] bool stop_requested() const;

  /// Whether the hook being called was added with a trigger, and so may not see the next step.
  [[nodiscard]] bool has_trigger() const;

 private:
  friend class detail::Run;
  explicit Context(detail::Run& run) : run_(&run) {}

  detail::Run* run_;
};

}  // namespace stepscope
