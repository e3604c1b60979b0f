#pragma once

#include <stepscope/export.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <optional>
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
  /// The innermost open phase: "data" during a fetch, empty if there is none.
  [[nodiscard]] std::string phase() const;
  /// True from `on_step_begin` to `on_step_end`.
  [[nodiscard]] bool in_step() const;
  /// In `on_fetch_end`: whether the fetch gave a batch, so that a step follows.
  [[nodiscard]] bool has_batch() const;
  /// True from `on_validation_begin` to `on_validation`.
  [[nodiscard]] bool in_validation() const;

  /// The mean of what was logged under `name`: in the open validation pass if there is one,
  /// otherwise in the latest step.
  [[nodiscard]] std::optional<double> metric(std::string_view name) const;
  [[nodiscard]] std::map<std::string, double> metrics() const;
  /// Between steps, those logged since the latest, which wait for the next.
  [[nodiscard]] std::map<std::string, double> waiting_metrics() const;
  /// As `Loop::log`.
  void log(std::string_view name, double value);

  [[nodiscard]] Duration run_duration() const;
  /// The open step's times so far or, between steps, the latest step's.
  [[nodiscard]] StepTimes step_times() const;
  /// The wall time of the innermost open phase, fetch or validation pass so far.
  [[nodiscard]] Duration phase_duration() const;

  /// The exception that is passing. Null if there is none, and also if only a guard's destructor
  /// noticed it, since that cannot reach the exception.
  [[nodiscard]] std::exception_ptr exception() const;
  /// Whether an exception is passing, within reach or not, or a hook has just thrown one.
  [[nodiscard]] bool failing() const;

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
