#include <stepscope/metric_goal.h>

#include <cmath>
#include <stdexcept>
#include <utility>

namespace stepscope {

bool MetricGoal::improves(double value, std::optional<double> best, double margin) const {
  return std::isfinite(value) &&
         (!best || (better == Better::lower ? *best - value : value - *best) > margin);
}

std::string MetricGoal::description() const {
  return std::string(better == Better::lower ? "lower " : "higher ") +
         (source == MetricSource::training ? "training " : "validation ") + metric;
}

GoalHook::GoalHook(std::optional<MetricGoal> goal, Console console)
    : goal_(std::move(goal)), console_(std::move(console)) {
  if (goal_ && goal_->metric.empty()) {
    throw std::invalid_argument("stepscope: the goal's metric is empty; name one, as in \"loss\"");
  }
}

void GoalHook::on_run_begin(Context& context) {
  console_.open();
  state_owner_ = goal_ ? name() + ": " + goal_->description() : "";
  auto state = context.hook_state(state_owner_);
  epoch_total_ = state["epoch_total"];
  epoch_count_ = state["epoch_count"];
  steps_when_judged_.reset();
  if (state.contains("steps_when_judged")) {
    steps_when_judged_ = std::llround(state["steps_when_judged"]);
  }
  steps_when_judged_earlier_ = steps_when_judged_;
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
    keep_state(context);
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
  if (context.failing() || steps_when_judged_earlier_ == context.steps_done()) {
    return;
  }
  if (value) {
    if (std::exchange(steps_when_judged_, context.steps_done()) == context.steps_done()) {
      console_.say_once("twice", name() + " got \"" + goal.metric +
                                     "\" twice with no step between, and counts both; give each "
                                     "pass's metric its own name");
    }
    judge(context, goal, *value);
    keep_state(context);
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

void GoalHook::keep_state(Context& context) const {
  HookState::mapped_type state{{"epoch_total", epoch_total_}, {"epoch_count", epoch_count_}};
  if (steps_when_judged_) {
    state["steps_when_judged"] = static_cast<double>(*steps_when_judged_);
  }
  context.set_hook_state(state_owner_, std::move(state));
}

}  // namespace stepscope
