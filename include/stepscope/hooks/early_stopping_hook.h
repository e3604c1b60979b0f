#pragma once

#include <stepscope/console.h>
#include <stepscope/export.h>
#include <stepscope/metric_goal.h>

#include <cstdint>
#include <optional>
#include <string>

namespace stepscope {

struct EarlyStoppingOptions {
  MetricGoal goal{};
  std::int64_t patience = 3;  ///< It stops at this many checks in a row with no improvement.
  double min_delta = 0;       ///< An improvement must exceed this.
  Console console{};
};

/// Requests a stop when a metric no longer improves.
class STEPSCOPE_API EarlyStoppingHook : public GoalHook {
 public:
  explicit EarlyStoppingHook(EarlyStoppingOptions options = {});

  [[nodiscard]] std::optional<double> best() const { return best_; }
  /// The count of steps done when `best()` was reached.
  [[nodiscard]] std::int64_t best_steps_done() const { return best_steps_done_; }
  [[nodiscard]] bool stopped() const { return stopped_; }

  void on_run_begin(Context& context) override;

 protected:
  void judge(Context& context, const MetricGoal& goal, double value) override;

 private:
  void stop_if_out_of_patience(Context& context);

  std::string metric_;
  std::string state_owner_;
  std::int64_t patience_;
  double min_delta_;
  std::optional<double> best_;
  std::int64_t best_steps_done_ = 0;
  std::int64_t checks_since_best_ = 0;
  bool stopped_ = false;
};

}  // namespace stepscope
