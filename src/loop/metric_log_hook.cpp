#include <stepscope/metric_log_hook.h>

#include <algorithm>
#include <utility>

namespace stepscope {

void MetricLogHook::on_run_begin(Context& context) {
  epoch_ = context.epoch();
}

void MetricLogHook::on_epoch_begin(Context& context) {
  epoch_ = context.epoch();
}

void MetricLogHook::on_step_end(Context& context) {
  pass_on(context, context.step(), context.metrics());
}

void MetricLogHook::on_validation(Context& context) {
  pass_on(context, std::max<std::int64_t>(context.steps_done() - 1, 0), context.metrics());
}

void MetricLogHook::on_run_end(Context& context) {
  pass_on(context, context.step(), context.waiting_metrics());  // Their step will never come.
}

void MetricLogHook::pass_on(const Context& context, std::int64_t step,
                            std::map<std::string, double> metrics) {
  if (!metrics.empty()) {
    write({.step = step,
           .epoch = epoch_,
           .is_validation = context.in_validation(),
           .run_duration = context.run_duration(),
           .metrics = std::move(metrics)});
  }
}

}  // namespace stepscope
