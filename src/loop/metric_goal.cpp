#include <stepscope/metric_goal.h>

#include <cmath>
#include <stdexcept>
#include <utility>

namespace stepscope {

bool MetricGoal::improves(double value, std::optional<double> best, double margin) const {
  return std::isfinite(value) &&
         (!best || (better == Better::lower ? *best - value : value - *best) > margin);
}

GoalHook::GoalHook(std::optional<MetricGoal> goal, Console console)
    : goal_(std::move(goal)), console_(std::move(console)) {
  if (goal_ && goal_->metric.empty()) {
    throw std::invalid_argument("stepscope: the goal's metric is empty; name one, as in \"loss\"");
  }
}

void GoalHook::on_run_begin(Context& /*context*/) {
  console_.open();
  steps_when_judged_.reset();
  epoch_total_ = epoch_count_ = 0;
}

void GoalHook::on_step_end(Context& context) {
  if (!goal_ || goal_->source != MetricSource::training) {
    return;
  }
  const std::optional<double> value = context.metric(goal_->metric);
  if (context.has_trigger()) {
    take(context, *goal_, value);
  } else if (value) {
    epoch_total_ += *value;
    epoch_count_ += 1;
  }
}

void GoalHook::on_validation(Context& context) {
  if (goal_ && goal_->source == MetricSource::validation) {
    take(context, *goal_, context.metric(goal_->metric));
  }
}

void GoalHook::on_epoch_end(Context& context) {
  if (goal_ && goal_->source == MetricSource::training && !context.has_trigger()) {
    const double total = std::exchange(epoch_total_, 0);
    const double count = std::exchange(epoch_count_, 0);
    take(context, *goal_, count > 0 ? std::optional(total / count) : std::nullopt);
  }
}

void GoalHook::on_run_end(Context& context) {
  if (goal_ && !steps_when_judged_ && !context.failing()) {
    console_.say_once(
        "missing",
        name() + " did nothing: " +
            (goal_->source == MetricSource::validation
                 ? "no validation pass ran; validate, or set its goal's source to training"
                 : "no epoch ended and no trigger fired"));
  }
}

void GoalHook::take(Context& context, const MetricGoal& goal, std::optional<double> value) {
  if (context.failing()) {
    return;
  }
  if (value) {
    if (std::exchange(steps_when_judged_, context.steps_done()) == context.steps_done()) {
      console_.say_once("twice", name() + " got \"" + goal.metric +
                                     "\" twice with no step between, and counts both; give each "
                                     "pass's metric its own name");
    }
    judge(context, goal, *value);
  } else if (!steps_when_judged_) {
    std::string logged;
    for (const auto& metric : context.metrics()) {
      logged += (logged.empty() ? "; it has \"" : ", \"") + metric.first + '"';
    }
    console_.say_once("missing",
                      name() + " waits for the metric \"" + goal.metric + "\", which this " +
                          (context.in_validation() ? "pass" : "step") + " did not log" + logged);
  }
}

}  // namespace stepscope
