#include <stepscope/require.h>
#include <stepscope/trainer.h>

#include <cmath>
#include <utility>

#include "loop/run.h"

namespace stepscope::detail {
namespace {

/// Where the `HookState` says at what count of steps the last epoch's validation was finished.
constexpr const char* kStateOwner = "Trainer";
constexpr const char* kValidatedAt = "steps_when_validated";

void note_validated(Context& context) {
  context.set_hook_state(kStateOwner, {{kValidatedAt, static_cast<double>(context.step())}});
}

bool reached(const std::optional<std::int64_t>& limit, std::int64_t count) {
  return limit && count >= *limit;
}

/// For a run that was resumed with no `first_batch`: works out the epoch and batch that follow
/// `first_step`. Returns how many batches of that epoch it has read from the range to do so.
std::int64_t find_place_to_resume(Run& run, const TrainerPlan::Batches& batches) {
  const std::int64_t steps = run.context().step();
  const std::int64_t given_epoch = run.context().epoch();
  std::optional<std::int64_t> length = batches.length();
  if (!length) {
    std::int64_t count = 0;
    while (count <= steps && batches.fetch()) {
      ++count;
    }
    if (count > steps) {
      // The range may be endless, or readable only once, so training goes on from here.
      batches.put_back();
      run.resume_at(given_epoch <= 1 ? 0 : given_epoch, steps);
      return steps;
    }
    batches.rewind();
    length = count;
  }
  // `first_epoch` may be left out, or be the epoch that the last step was in, or the one after.
  // Any other number means that the earlier epochs had another length, and it is then taken as is.
  const std::int64_t into_epoch = steps - (given_epoch * *length);
  if (*length > 0 && (given_epoch == 0 || (into_epoch > -*length && into_epoch <= *length))) {
    run.resume_at(steps / *length, steps % *length);
  }
  return 0;
}

}  // namespace

void TrainerPlan::add_validation(std::function<void()> pass, Trigger trigger) {
  validations_.push_back({.pass = std::move(pass), .trigger = std::move(trigger)});
}

void TrainerPlan::fit(Loop& loop, const FitOptions& options, const Batches& batches,
                      const std::function<void()>& train) {
  require_at_least("FitOptions::epochs", options.epochs.value_or(0), 0);
  require_at_least("FitOptions::max_steps", options.max_steps.value_or(0), 0);
  Context& context = loop.context();
  std::int64_t already_read = 0;
  if (loop.run_->lacks_first_batch() && !reached(options.max_steps, context.step())) {
    already_read = find_place_to_resume(*loop.run_, batches);
  }
  std::optional<std::int64_t> epochs = options.epochs;
  if (!epochs && !options.max_steps) {
    epochs = context.epoch() + 1;
  }

  // An epoch's checkpoint comes before its validation, which the earlier run may not have finished.
  if (auto state = context.hook_state(kStateOwner); state.empty()) {
    note_validated(context);
  } else if (context.position().batches_done == 0 &&
             std::llround(state[kValidatedAt]) != context.step()) {
    validate_after_epoch(context);
  }

  while (!loop.stop_requested() && !reached(epochs, context.epoch()) &&
         !reached(options.max_steps, context.step())) {
    const LoopPosition before = context.position();
    EpochDriver epoch(loop.run_, options.max_steps);
    for (epoch.begin(batches.fetch, batches.length, std::exchange(already_read, 0));
         !epoch.finished(); epoch.advance(batches.fetch)) {
      train();
      validate_in_step(loop);
    }
    batches.rewind();
    if (!epochs && context.step() == before.steps_done && before.batches_done == 0) {
      break;  // An empty range would never reach max_steps.
    }
    validate_after_epoch(context);
  }
  loop.finish();
}

void TrainerPlan::validate_in_step(const Loop& loop) const {
  for (const Validation& validation : validations_) {
    if (validation.trigger.is_set() && loop.due(validation.trigger)) {
      validation.pass();
    }
  }
}

void TrainerPlan::validate_after_epoch(Context& context) const {
  for (const Validation& validation : validations_) {
    if (!validation.trigger.is_set()) {
      validation.pass();
    }
  }
  note_validated(context);
}

}  // namespace stepscope::detail
