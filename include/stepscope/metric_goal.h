#pragma once

#include <stepscope/console.h>
#include <stepscope/export.h>
#include <stepscope/hook.h>

#include <cstdint>
#include <optional>
#include <string>

namespace stepscope {

enum class Better : std::uint8_t { lower, higher };
enum class MetricSource : std::uint8_t { validation, training };

/// What a run is judged by.
struct MetricGoal {
  std::string metric = "loss";
  Better better = Better::lower;
  /// Each validation pass; or each epoch's mean, or with a trigger each step where that fires.
  MetricSource source = MetricSource::validation;

  /// False for a value that is not finite.
  [[nodiscard]] STEPSCOPE_API bool improves(double value, std::optional<double> best,
                                            double margin = 0) const;
  /// As in "lower validation loss".
  [[nodiscard]] STEPSCOPE_API std::string description() const;
};

/// The base of a hook that acts on a goal. It says so if the metric never came.
class STEPSCOPE_API GoalHook : public Hook {
 public:
  /// An override must call the one that it overrides.
  void on_run_begin(Context& context) override;
  void on_step_end(Context& context) override;
  void on_validation(Context& context) override;
  void on_epoch_end(Context& context) override;
  void on_run_end(Context& context) override;

 protected:
  /// With no goal, nothing is judged.
  GoalHook(std::optional<MetricGoal> goal, Console console);

  /// Not called for a step, pass or epoch that an exception ends.
  virtual void judge(Context& context, const MetricGoal& goal, double value) = 0;

  [[nodiscard]] Console& console() { return console_; }

 private:
  void take(Context& context, const MetricGoal& goal, std::optional<double> value);
  void keep_state(Context& context) const;

  std::optional<MetricGoal> goal_;
  Console console_;
  double epoch_total_ = 0;
  double epoch_count_ = 0;
  std::optional<std::int64_t> steps_when_judged_;
  /// That of the run being resumed. A check that is made there again does not count twice.
  std::optional<std::int64_t> steps_when_judged_earlier_;
  std::string state_owner_;
};

}  // namespace stepscope
