#include <stepscope/require.h>
#include <stepscope/trainer.h>

#include <utility>

namespace stepscope::detail {
namespace {

bool reached(const std::optional<std::int64_t>& limit, std::int64_t count) {
  return limit && count >= *limit;
}

}  // namespace

void TrainerPlan::add_validation(std::function<void()> pass, Trigger trigger) {
  validations_.push_back({.pass = std::move(pass), .trigger = std::move(trigger)});
}

bool TrainerPlan::after_step(Loop& loop, const FitOptions& options) {
  for (const Validation& validation : validations_) {
    if (validation.trigger.is_set() && loop.due(validation.trigger)) {
      validation.pass();
    }
  }
  return !reached(options.max_steps, loop.context().step() + 1);
}

void TrainerPlan::fit(Loop& loop, const FitOptions& options,
                      const std::function<void()>& run_epoch) {
  require_at_least("FitOptions::epochs", options.epochs.value_or(0), 0);
  require_at_least("FitOptions::max_steps", options.max_steps.value_or(0), 0);
  const Context& context = loop.context();
  std::optional<std::int64_t> epochs = options.epochs;
  if (!epochs && !options.max_steps) {
    epochs = context.epoch() + 1;
  }

  while (!loop.stop_requested() && !reached(epochs, context.epoch()) &&
         !reached(options.max_steps, context.step())) {
    const std::int64_t steps_before = context.step();
    run_epoch();
    if (!epochs && context.step() == steps_before) {
      break;  // An empty range would never reach max_steps.
    }
    for (const Validation& validation : validations_) {
      if (!validation.trigger.is_set()) {
        validation.pass();
      }
    }
  }
  loop.finish();
}

}  // namespace stepscope::detail
