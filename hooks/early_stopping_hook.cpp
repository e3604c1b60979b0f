#include <stepscope/hooks/early_stopping_hook.h>
#include <stepscope/require.h>
#include <stepscope/text.h>

#include <string>
#include <utility>

namespace stepscope {

EarlyStoppingHook::EarlyStoppingHook(EarlyStoppingOptions options)
    : GoalHook(std::move(options.goal), std::move(options.console)),
      patience_(options.patience),
      min_delta_(options.min_delta) {
  require_at_least("EarlyStoppingOptions::patience", patience_, 1);
  require_at_least("EarlyStoppingOptions::min_delta", min_delta_, 0);
}

void EarlyStoppingHook::on_run_begin(Context& context) {
  GoalHook::on_run_begin(context);
  best_.reset();
  best_steps_done_ = checks_since_best_ = 0;
  stopped_ = false;
}

void EarlyStoppingHook::judge(Context& context, const MetricGoal& goal, double value) {
  if (goal.improves(value, best_, min_delta_)) {
    best_ = value;
    best_steps_done_ = context.steps_done();
    checks_since_best_ = 0;
  } else if (++checks_since_best_ >= patience_ && !std::exchange(stopped_, true)) {
    context.request_stop();
    console().say(name() + " stops training at " + std::to_string(context.steps_done()) +
                  " steps: " + goal.metric +
                  (best_ ? " has not improved on " + format_number(*best_, 6) + ", reached at " +
                               std::to_string(best_steps_done_) + " steps"
                         : " has never been finite"));
  }
}

}  // namespace stepscope
