#include "capture/recorder/stage_tracker.h"

#include <algorithm>
#include <array>
#include <utility>

namespace stepscope::detail {
namespace {

constexpr std::size_t kLongestLog = std::size_t{1} << 15U;

Activity activity_of(Role role) {
  constexpr std::array kActivities{
      Activity::none,      Activity::none,      Activity::backward,        Activity::optimizer_step,
      Activity::zero_grad, Activity::data_wait, Activity::collective_call, Activity::collective};
  return kActivities[static_cast<std::size_t>(role)];
}

Activity decided_as(Stage stage) {
  if (stage == Stage::none) {
    return Activity::none;
  }
  return stage == Stage::forward ? Activity::forward : Activity::update;
}

bool is_undecided(Activity activity) {
  return activity == Activity::undecided || activity == Activity::undecided_with_gradients;
}

bool joins(const Stretch& earlier, const Stretch& later) {
  return earlier.activity == later.activity && earlier.round == later.round;
}

void extend(Stretch& run, const Stretch& more) {
  run.start_ns = std::min(run.start_ns, more.start_ns);
  run.end_ns = std::max(run.end_ns, more.end_ns);
}

}  // namespace

void StageTracker::lead() {
  leads_ = true;
  past_forward_ = false;
  passes_->leave();
}

void StageTracker::stop_leading() {
  if (std::exchange(leads_, false)) {
    catch_up();
  }
  decide(Stage::none, Stage::none);
}

bool StageTracker::move_to(std::vector<Stretch>& stretches) {
  for (std::vector<Stretch>* log : {&runs_, &ranges_}) {
    stretches.insert(stretches.end(), log->begin(), log->end());
    log->clear();
  }
  decided_runs_ = 0;
  return std::exchange(is_whole_, true);
}

void StageTracker::classify_by_name(OpenRange& range, Role role, bool marked) {
  if (role == Role::engine) {
    range.place.in_backward = true;
    if (const std::uint32_t pass = passes_->enter(); std::exchange(pass_, pass) != pass) {
      ++round_;
    }
  } else if (leads_ && (role == Role::optimizer_step || role == Role::data_wait)) {
    catch_up();
    decide(Stage::none, Stage::none);
    ++round_;
    past_forward_ = past_forward_ || role == Role::optimizer_step;
  }
  if (!marked) {
    range.place.stage = stage_of(role);
    range.activity = activity_of(role);
  }
}

void StageTracker::leave_backward() {
  passes_->leave();
  decide(Stage::forward, Stage::forward);
  past_forward_ = true;
  ++round_;
}

void StageTracker::note_update() {
  decide(Stage::none, Stage::optimizer);
  past_forward_ = true;
}

void StageTracker::decide(Stage before_tail, Stage tail) {
  results_->decide(before_tail, tail);
  const std::size_t count = runs_.size();
  std::size_t kept = decided_runs_;
  for (std::size_t index = decided_runs_; index < count; ++index) {
    Stretch run = runs_[index];
    if (is_undecided(run.activity)) {
      const bool is_tail = index + 1 == count && run.activity == Activity::undecided;
      run.activity = decided_as(is_tail ? tail : before_tail);
    }
    if (kept > 0 && joins(runs_[kept - 1], run)) {
      extend(runs_[kept - 1], run);
    } else {
      runs_[kept++] = run;
    }
  }
  runs_.resize(kept);
  decided_runs_ = kept;
}

void StageTracker::log_apart(const OpenRange& range, std::int64_t end_ns) {
  const Stretch stretch{
      .activity = range.activity,
      .round = round_,
      .start_ns = range.start_ns,
      .end_ns = end_ns,
      .span = range.activity == Activity::compilation ? hold(*range.key) : nullptr};
  if (!is_of_operators(range.activity)) {
    append(ranges_, stretch);
    if (range.activity == Activity::optimizer_step && leads_) {
      catch_up();
      decide(Stage::optimizer, Stage::optimizer);
    }
    return;
  }
  // A range of the program's own that had backward inside it is of no one phase.
  if (!range.place.settled && (range.round != round_ || passes_->is_open())) {
    return;
  }
  if (!runs_.empty() && joins(runs_.back(), stretch)) {
    extend(runs_.back(), stretch);
  } else {
    append(runs_, stretch);
  }
  if (is_full()) {
    const bool has_gradients = range.activity == Activity::undecided_with_gradients;
    const Stage likeliest = has_gradients ? Stage::forward : Stage::none;
    decide(likeliest, likeliest);
  }
}

void StageTracker::append(std::vector<Stretch>& log, const Stretch& stretch) {
  if (log.size() < kLongestLog) {
    log.push_back(stretch);
  } else {
    is_whole_ = false;
  }
}

}  // namespace stepscope::detail
