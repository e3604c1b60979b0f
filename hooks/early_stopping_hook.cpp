#include <stepscope/hooks/early_stopping_hook.h>

#include <stepscope/require.h>
#include <stepscope/text.h>

#include <cmath>
#include <string>
#include <utility>

namespace stepscope {

EarlyStoppingHook::EarlyStoppingHook(EarlyStoppingOptions options)
    : GoalHook(options.goal, std::move(options.console)),
      metric_(options.goal.metric),
      // Not the patience, so that a run that has stopped can be resumed with more of it.
      state_owner_("checks for " + options.goal.description() + ", by over " +
                   format_number(options.min_delta, 6)),
      patience_(options.patience),
      min_delta_(options.min_delta) {
  require_at_least("EarlyStoppingOptions::patience", patience_, 1);
  require_at_least("EarlyStoppingOptions::min_delta", min_delta_, 0);
}

void EarlyStoppingHook::on_run_begin(Context& context) {
  GoalHook::on_run_begin(context);
  auto state = context.hook_state(state_owner_);
  best_ = state.contains("best") ? std::optional(state["best"]) : std::nullopt;
  best_steps_done_ = std::llround(state["best_steps_done"]);
  checks_since_best_ = std::llround(state["checks_since_best"]);
  stopped_ = false;
  stop_if_out_of_patience(context);
}

void EarlyStoppingHook::judge(Context& context, const MetricGoal& goal, double value) {
  if (goal.improves(value, best_, min_delta_)) {
    best_ = value;
    best_steps_done_ = context.steps_done();
    checks_since_best_ = 0;
  } else {
    ++checks_since_best_;
  }
  HookState::mapped_type state{{"best_steps_done", static_cast<double>(best_steps_done_)},
                               {"checks_since_best", static_cast<double>(checks_since_best_)}};
  if (best_) {
    state["best"] = *best_;
  }
  context.set_hook_state(state_owner_, std::move(state));
  stop_if_out_of_patience(context);
}

void EarlyStoppingHook::stop_if_out_of_patience(Context& context) {
  if (checks_since_best_ >= patience_ && !std::exchange(stopped_, true)) {
    context.request_stop();
    console().say(name() + " stops training at " + std::to_string(context.steps_done()) +
                  " steps: " + metric_ +
                  (best_ ? " has not improved on " + format_number(*best_, 6) + ", reached at " +
                               std::to_string(best_steps_done_) + " steps"
                         : " has never been finite"));
  }
}

}  // namespace stepscope
