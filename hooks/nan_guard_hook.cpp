#include <stepscope/hooks/nan_guard_hook.h>

#include <stepscope/require.h>
#include <stepscope/text.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/names.h"

namespace stepscope {

NanGuardHook::NanGuardHook(NanGuardOptions options) : options_(std::move(options)) {
  require_at_least("NanGuardOptions::patience", options_.patience, 1);
}

void NanGuardHook::on_run_begin(Context& /*context*/) {
  options_.console.open();
  step_streaks_.clear();
  pass_streaks_.clear();
  never_logged_ = options_.metrics;
  has_checked_ = false;
  tripped_step_.reset();
}

void NanGuardHook::on_step_end(Context& context) {
  check(context, step_streaks_);
}

void NanGuardHook::on_validation(Context& context) {
  check(context, pass_streaks_);
}

void NanGuardHook::on_epoch_end(Context& context) {
  if (!has_checked_ && options_.metrics.empty() && !context.failing()) {
    options_.console.say_once(
        "idle", name() + " has seen no metric; it guards what you log, such as the loss");
  }
}

void NanGuardHook::on_run_end(Context& context) {
  if (context.failing()) {
    return;
  }
  on_epoch_end(context);
  for (const std::string& metric : never_logged_) {
    options_.console.say(name() + " never saw the metric \"" + metric + '"');
  }
}

void NanGuardHook::check(Context& context, Streaks& streaks) {
  if (context.failing()) {
    return;  // That exception is the one that matters.
  }
  for (const auto& [metric, value] : context.logged_metrics()) {
    if (!options_.metrics.empty() &&
        std::ranges::find(options_.metrics, metric) == options_.metrics.end()) {
      continue;
    }
    has_checked_ = has_checked_ || !metric.starts_with(kSystemPrefix);
    std::erase(never_logged_, metric);
    if (std::isfinite(value)) {
      streaks.erase(metric);
    } else if (++streaks[metric] >= options_.patience) {
      act(context, metric, value);
    }
  }
}

void NanGuardHook::act(Context& context, const std::string& metric, double value) {
  const std::int64_t step = std::max<std::int64_t>(context.steps_done() - 1, 0);
  tripped_step_ = tripped_step_.value_or(step);
  const std::string finding =
      "the metric \"" + printable(metric) + "\" is " + format_number(value) +
      (context.in_validation() ? " in the validation pass at step " : " in step ") +
      std::to_string(step);
  if (options_.action == NanAction::raise) {
    throw NonFiniteError("stepscope: " + finding);
  }
  if (options_.action == NanAction::stop) {
    context.request_stop();
  }
  options_.console.say_once(
      "found", finding + (options_.action == NanAction::stop ? ", so training stops"
                                                             : "; later ones are not reported"));
}

}  // namespace stepscope
