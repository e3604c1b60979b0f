#include <stepscope/hooks/timer_hook.h>

#include <stepscope/require.h>

#include <utility>

namespace stepscope {

TimerHook::TimerHook(TimerOptions options) : options_(std::move(options)) {
  require_at_least("TimerOptions::samples_per_step", options_.samples_per_step.value_or(1), 1);
  require_at_least("TimerOptions::skip_first", options_.skip_first, 0);
}

void TimerHook::on_run_begin(Context& context) {
  options_.console.open();
  timings_ = {};
  first_step_ = context.step();
}

void TimerHook::on_step_timed(Context& context) {
  if (context.step() - first_step_ >= options_.skip_first && !context.failing()) {
    timings_.add(context.step(), context.step_times(),
                 options_.samples_per_step ? std::optional<double>(options_.samples_per_step)
                                           : context.metric("samples"));
  }
}

void TimerHook::on_run_end(Context& /*context*/) {
  if (options_.report) {
    options_.console.print(timings_.table());
  }
}

}  // namespace stepscope
