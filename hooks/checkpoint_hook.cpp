#include <stepscope/hooks/checkpoint_hook.h>
#include <stepscope/require.h>
#include <stepscope/staged_path.h>

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace stepscope {
namespace {

constexpr std::size_t kStepDigits = 8;  // So that names sort by step.

}  // namespace

CheckpointHook::CheckpointHook(CheckpointOptions options)
    : GoalHook(options.goal, options.console), options_(std::move(options)) {
  require_at_least("CheckpointOptions::keep", options_.keep.value_or(1), 1);
  if (!options_.save) {
    throw std::invalid_argument(
        "stepscope: CheckpointHook has no save function; give one that writes to a path");
  }
  if ((options_.prefix + options_.extension).find('/') != std::string::npos) {
    throw std::invalid_argument(
        "stepscope: a checkpoint's prefix and extension cannot hold a \"/\"; use output_dir");
  }
}

void CheckpointHook::on_run_begin(Context& context) {
  GoalHook::on_run_begin(context);
  kept_.clear();
  not_finite_.clear();
  never_logged_ = options_.require_finite;
  std::erase(never_logged_, "loss");  // The default, which a run need not log.
  steps_when_saved_ = context.steps_done();
  process_ = ::getpid();
  folder_ = std::filesystem::current_path() / options_.output_dir;
  const StagedPath trial(folder_, options_.prefix, options_.extension);  // Fail before the work.
}

void CheckpointHook::on_step_end(Context& context) {
  note_health(context);
  GoalHook::on_step_end(context);
  if (context.has_trigger()) {
    save_latest(context);
  }
}

void CheckpointHook::on_epoch_end(Context& context) {
  GoalHook::on_epoch_end(context);
  if (!context.has_trigger()) {
    save_latest(context);
  }
}

void CheckpointHook::on_run_end(Context& context) {
  GoalHook::on_run_end(context);
  note_health(context);  // A trigger may have hidden the last step.
  if (options_.save_at_end) {
    save_latest(context);
  }
}

void CheckpointHook::judge(Context& context, const MetricGoal& goal, double value) {
  const auto worse = std::ranges::find_if(
      kept_, [&](const Checkpoint& kept) { return goal.improves(value, kept.value); });
  const std::ptrdiff_t place = worse - kept_.begin();
  if (!std::isfinite(value)) {
    skip('"' + goal.metric + "\" is not finite");
  } else if (!options_.keep || place < *options_.keep) {
    save(context, place, value);
  }
}

void CheckpointHook::note_health(const Context& context) {
  for (const auto& [metric, value] : context.metrics()) {
    std::erase(never_logged_, metric);
    not_finite_.erase(metric);
    if (!std::isfinite(value)) {
      not_finite_.insert(metric);
    }
  }
}

void CheckpointHook::skip(const std::string& reason) {
  console().say_once(reason, name() + " saves nothing while " + reason);
}

void CheckpointHook::save_latest(const Context& context) {
  if (!options_.goal && context.steps_done() != steps_when_saved_) {
    save(context, 0, std::nullopt);
  }
}

void CheckpointHook::save(const Context& context, std::ptrdiff_t place,
                          std::optional<double> value) {
  if (context.failing()) {
    skip("an exception is passing");  // It may have left the weights half updated.
    return;
  }
  for (const std::string& metric : options_.require_finite) {
    if (not_finite_.contains(metric)) {
      skip('"' + metric + "\" is not finite");
      return;
    }
  }
  for (const std::string& metric : never_logged_) {
    console().say_once(metric, name() + " has not seen \"" + metric + "\" of require_finite");
  }
  if (process_ == ::getpid()) {
    write({.steps_done = context.steps_done(), .value = value, .is_finite = not_finite_.empty()},
          place);
  }
}

void CheckpointHook::write(const Checkpoint& checkpoint, std::ptrdiff_t place) {
  std::string number = std::to_string(checkpoint.steps_done);
  number.insert(0, kStepDigits - std::min(kStepDigits, number.size()), '0');
  StagedPath staged(folder_, options_.prefix + '-' + number, options_.extension);
  options_.save(staged.path());
  std::filesystem::path path = staged.commit();
  kept_.insert(kept_.begin() + place, checkpoint)->path = std::move(path);
  steps_when_saved_ = checkpoint.steps_done;
  delete_surplus();
}

void CheckpointHook::delete_surplus() {
  // A NaN gradient ruins the weights while the loss is still finite, so one sound checkpoint stays.
  const auto sound = std::ranges::find(kept_, true, &Checkpoint::is_finite) - kept_.begin();
  for (auto index = std::ssize(kept_) - 1; options_.keep && index >= *options_.keep; --index) {
    if (index == sound) {
      continue;
    }
    const auto surplus = kept_.begin() + index;
    const std::filesystem::path path = surplus->path;
    kept_.erase(surplus);
    if (const std::error_code error = discard(path)) {
      console().say(name() + " cannot delete " + path.string() + ": " + error.message());
    }
  }
}

}  // namespace stepscope
