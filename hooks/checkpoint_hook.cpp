#include <stepscope/hooks/checkpoint_hook.h>

#include <stepscope/require.h>
#include <stepscope/staged_path.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "loop/checkpoint_index.h"

namespace stepscope {
namespace {

using Entry = detail::CheckpointIndex::Entry;

detail::CheckpointSeries series_of(const CheckpointOptions& options) {
  return {.prefix = options.prefix,
          .extension = options.extension,
          .goal = options.goal ? options.goal->description() : "",
          .keep = options.keep};
}

/// An epoch that was stopped in its last step never found its range empty, but is over.
LoopPosition position_of(const Context& context) {
  const LoopPosition position = context.position();
  if (!context.in_step() && position.batches_done > 0 &&
      context.epoch_length() == position.batches_done) {
    return {.steps_done = position.steps_done, .epoch = position.epoch + 1};
  }
  return position;
}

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
  index_ = std::make_shared<detail::CheckpointIndex>(
      detail::CheckpointIndex{.folder = std::filesystem::current_path() / options_.output_dir,
                              .series = series_of(options_),
                              .training_id = context.training_id(),
                              .steps_done = context.steps_done()});
  // Fail before the work.
  const StagedPath trial(index_->folder, options_.prefix, options_.extension);
  if (context.steps_done() > 0 || context.has_inherited_id()) {
    update_index([&] { index_->take_over_earlier(context.has_inherited_id()); });
  }
  context.listen_to_hook_state([this, &context] { note_hook_state(context); });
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
  note_progress(context);
}

void CheckpointHook::on_run_end(Context& context) {
  GoalHook::on_run_end(context);
  note_health(context);  // A trigger may have hidden the last step.
  if (options_.save_at_end) {
    save_latest(context);
  }
  note_progress(context);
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
  for (const auto& [metric, value] : context.logged_metrics()) {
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

void CheckpointHook::save_latest(Context& context) {
  if (!options_.goal && context.steps_done() != steps_when_saved_) {
    save(context, 0, std::nullopt);
  }
}

void CheckpointHook::save(Context& context, std::ptrdiff_t place, std::optional<double> value) {
  // Either may have left the weights half updated.
  if (context.step_outcome() == StepOutcome::interrupted) {
    console().say_once("interrupted", name() + " does not save after step " +
                                          std::to_string(context.steps_done() - 1) +
                                          ", which may not have finished");
    return;
  }
  if (context.failing()) {
    skip("an exception is passing");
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
    const LoopPosition position = position_of(context);
    // A pass has measured the very weights that are saved, however the step before it ended.
    const bool after_break =
        context.step_outcome() == StepOutcome::left_early && !context.in_validation();
    const Duration began = context.run_duration();
    write({.steps_done = position.steps_done,
           .value = value,
           .is_finite = not_finite_.empty(),
           .epoch = position.epoch,
           .batches_done = position.batches_done,
           .training_id = context.training_id(),
           .after_break = after_break,
           .hook_state = context.hook_state()},
          place);
    context.add_checkpoint_time(context.run_duration() - began);
  }
}

void CheckpointHook::write(const Checkpoint& checkpoint, std::ptrdiff_t place) {
  StagedPath staged(index_->folder, detail::checkpoint_stem(options_.prefix, checkpoint.steps_done),
                    options_.extension);
  options_.save(staged.path());
  Checkpoint saved = checkpoint;
  saved.path = staged.commit();
  index_->entries.insert(index_->entries.begin() + place, Entry::of(std::move(saved)));
  index_->steps_done = steps_when_saved_ = checkpoint.steps_done;
  // Listed before any is deleted, so that a kill in between leaves none that a resumed run misses.
  update_index([&] { index_->write(); });
  delete_surplus();
}

void CheckpointHook::delete_surplus() {
  // A NaN gradient ruins the weights while the loss is still finite, and a `break` may come between
  // two updates. So the first checkpoint that is free of each doubt stays.
  const auto first = [&](auto predicate) {
    return std::ranges::find_if(kept_, predicate) - kept_.begin();
  };
  const auto finite = first(&Checkpoint::is_finite);
  const auto whole = first([](const auto& kept) { return kept.is_finite && !kept.after_break; });
  for (auto place = std::ssize(kept_) - 1; options_.keep && place >= *options_.keep; --place) {
    if (place == finite || place == whole) {
      continue;
    }
    const auto surplus = index_->entries.begin() + place;
    const std::filesystem::path path = surplus->checkpoint.path;
    index_->entries.erase(surplus);
    if (const std::error_code error = discard(path)) {
      console().say(name() + " cannot delete " + path.string() + ": " + error.message());
    }
  }
  if (index_->entries.size() != kept_.size()) {
    update_index([&] { index_->write(); });
  }
}

/// The best checkpoints are seldom the last, so a run that resumes by its step alone needs this to
/// recognise them.
void CheckpointHook::note_progress(const Context& context) {
  if (options_.goal && !kept_.empty() && process_ == ::getpid() &&
      std::exchange(index_->steps_done, context.steps_done()) != context.steps_done()) {
    update_index([&] { index_->write(); });
  }
}

/// Weights are often judged after they were saved, as by the validation that follows an epoch. A
/// run that resumes from them would otherwise miss that check.
void CheckpointHook::note_hook_state(const Context& context) {
  if (context.steps_done() != steps_when_saved_ || process_ != ::getpid()) {
    return;
  }
  const auto latest = std::ranges::max_element(index_->entries, {}, &Entry::saved_ns);
  if (latest != index_->entries.end() && latest->checkpoint.steps_done == steps_when_saved_) {
    latest->checkpoint.hook_state = context.hook_state();
    update_index([&] { index_->write(); });
  }
}

void CheckpointHook::update_index(const std::function<void()>& change) {
  try {
    change();
  } catch (const std::system_error& error) {
    console().say_once("index", name() + " cannot write its index in " + index_->folder.string() +
                                    ": " + error.code().message() +
                                    "; it tries again with the next checkpoint");
  }
  kept_.clear();
  for (const Entry& entry : index_->entries) {
    kept_.push_back(entry.checkpoint);
  }
}

}  // namespace stepscope
