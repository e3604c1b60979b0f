// The part of a session that takes its boundaries from `stepscope run`, after they have passed.

#include <algorithm>
#include <utility>

#include "capture/job/rank.h"
#include "capture/session/session.h"

namespace stepscope::detail {

void Session::begin_setup(std::int64_t so_far_ns) {
  if (const auto lock = enter()) {
    whole_since_ns_ = clock_.now();
    timer_ = StepTimer(whole_since_ns_ - so_far_ns);
    sources_.open({.type = Mark::Type::open_stretch, .time_ns = whole_since_ns_});
    period_ = Period::stretch;
    samples_.begin_step(true);
  }
}

void Session::set_rank(RankInJob place) {
  if (const auto lock = enter()) {
    sources_.set_rank(place.rank, place.world_size);
    overhead_.join_job();
    publisher_.with_output([&](RunOutput& output) { output.set_run(sources_.run()); });
  }
}

void Session::guess_first_step(std::int64_t start_ns, const std::shared_ptr<ThreadLog>& thread) {
  // A budget that has left operators out will not have this step recorded.
  if (const auto lock = enter(period_ == Period::stretch); lock && whole_since_ns_ <= start_ns) {
    close_outside(Outside::setup, start_ns, thread);
    sources_.open({.type = Mark::Type::open_step, .time_ns = start_ns, .thread = thread});
    period_ = Period::stretch;
    guessed_start_ns_ = start_ns;
  }
}

void Session::end_outside(Outside part, std::int64_t end_ns,
                          const std::shared_ptr<ThreadLog>& thread) {
  const auto lock = enter(period_ != Period::none);
  if (!lock) {
    return;
  }
  const bool was_guessed = std::exchange(guessed_start_ns_, {}) == end_ns;
  if (!was_guessed || whole_since_ns_ > end_ns) {
    close_outside(part, end_ns, thread);
  }
}

void Session::end_found_step(const FoundStep& step) {
  const auto lock = enter();
  if (!lock) {
    return;
  }
  if (period_ != Period::none && whole_since_ns_ <= step.time.start_ns) {
    sources_.open({.type = Mark::Type::open_step,
                   .step = step_num_,
                   .cycle = cycles_.current(),
                   .time_ns = step.time.end_ns,
                   .thread = step.thread});
    period_ = Period::step;
  } else if (period_ != Period::none) {
    sources_.mark({.type = Mark::Type::pause, .more_follows = true, .time_ns = step.time.end_ns});
  }
  timer_.begin_step(step.time.start_ns);
  timer_.set_aside_validation(step.validation_ns);
  timer_.add_figures(step_num_, step.figures);
  advance(plan_.ask(plan_.steps_done() + 1), step.time.end_ns, true);
  timer_.add_calls(step.calls, last_step_recorded_);
  if (plan_.records()) {
    if (!sources_.is_observing()) {
      whole_since_ns_ = step.is_prompt ? step.time.end_ns : clock_.now();
    }
    open_found_period(step.time.end_ns, step.thread);
  } else {
    sources_.pause();
  }
  samples_.set_recorded(plan_.records());
}

void Session::end_request(StepLog::Timed request, std::int64_t start_ns, bool is_recorded) {
  const auto lock = enter();
  if (!lock) {
    return;
  }
  timer_.begin_step(start_ns);
  timer_.end_step(request.step, start_ns + request.time_ns);
  compiles_.end_step(request.step, start_ns, start_ns + request.time_ns);
  samples_.count_step(request.time_ns);
  step_num_ = std::max<std::int64_t>(step_num_, request.step + 1);
  if (is_recorded) {
    sources_.count_request();
    ++whole_steps_recorded_;
    look_for_gpu();
  }
  // `stepscope capture` counts recorded requests, and its files begin and end where the logs are
  // cut.
  plan_.count_request(is_recorded);
}

void Session::cut_requests(StepLog::Timed slowest, std::int64_t end_ns) {
  const auto lock = enter();
  if (!lock) {
    return;
  }
  publisher_.with_output([&](RunOutput& output) {
    output.describe_step({.number = slowest.step, .time_ns = slowest.time_ns});
  });
  sources_.close({.type = Mark::Type::close_stretch,
                  .more_follows = true,
                  .time_ns = end_ns,
                  .request = slowest.step},
                 false);
  open_found_period(end_ns, nullptr);
  if (is_capturing_ && !plan_.is_requested()) {
    is_capturing_ = false;
    tell_output([](RunOutput& output) { output.end_request(); });
  }
}

bool Session::ration(bool may_stop) {
  const auto lock = enter(period_ != Period::none);
  if (lock && overhead_.is_validating() && !overhead_.affords_validation(clock_.now())) {
    lacks_some_validation_ = true;
    set_skipping(true, clock_.now());
  }
  if (!lock || period_ != Period::stretch || overhead_.is_validating()) {
    return true;
  }
  if (sources_.run().has_requests && !is_capturing_ && publisher_.requested_steps() > 0) {
    is_capturing_ = true;
    plan_.request(publisher_.requested_steps());
    tell_of_capture(false);
  }
  const bool is_early = plan_.steps_done() > 0 && plan_.steps_done() < kDetailedSteps;
  const bool affords =
      is_capturing_ || is_early || overhead_.affords(Clock::steady_now() - start_ns_);
  if (affords || may_stop) {
    was_rationed_ = was_rationed_ || !affords;
    set_skipping(!affords, clock_.now());
    sources_.limit_memory(plan_.steps_done(), !affords);
  }
  return affords;
}

void Session::pass_step(std::int64_t loop_thread) {
  if (is_running()) {
    samples_.pass_step(loop_thread);
  }
}

bool Session::open_period_for_pass(std::int64_t now_ns, const std::shared_ptr<ThreadLog>& thread) {
  const auto lock = enter(period_ == Period::none && overhead_.has_budget() && thread);
  if (!lock) {
    return false;
  }
  lacks_some_validation_ = true;  // Its first operators have passed.
  has_period_for_pass_ = overhead_.affords_validation(now_ns);
  if (has_period_for_pass_) {
    open_found_period(now_ns, thread);
    samples_.set_recorded(true);
  }
  return has_period_for_pass_;
}

void Session::close_period_of_pass(std::int64_t now_ns, const std::shared_ptr<ThreadLog>& thread) {
  if (const auto lock = enter(); lock && std::exchange(has_period_for_pass_, false)) {
    close_outside(Outside::between_steps, now_ns, thread);
    period_ = Period::none;
    sources_.pause();
    samples_.set_recorded(false);
  }
}

void Session::set_validating(bool is_validating, std::int64_t now_ns) {
  const auto lock = enter();
  if (!lock) {
    return;
  }
  is_validating ? samples_.begin_span(RangeKind::validation, kValidationName)
                : samples_.end_span(RangeKind::validation);
  overhead_.set_validating(is_validating, now_ns);
  const bool skips =
      is_validating && period_ != Period::none && !overhead_.affords_validation(now_ns);
  lacks_some_validation_ = lacks_some_validation_ || skips;
  set_skipping(skips, now_ns);
}

void Session::set_saving(bool is_saving) {
  if (is_running()) {
    is_saving ? samples_.begin_span(RangeKind::hook, kCheckpointPhase)
              : samples_.end_span(RangeKind::hook);
  }
}

void Session::add_pass(Interval time) {
  if (const auto lock = enter()) {
    timer_.add_pass(std::max<std::int64_t>(step_num_ - 1, 0), time);
  }
}

void Session::add_checkpoint(Interval time) {
  if (const auto lock = enter()) {
    timer_.add_checkpoint(time);
  }
}

void Session::add_other_times(const OtherTimes& times) {
  if (const auto lock = enter()) {
    timer_.log().other.add(times);
  }
}

void Session::set_step_rule(std::string rule) {
  if (const auto lock = enter()) {
    step_rule_ = std::move(rule);
  }
}

void Session::close_outside(Outside part, std::int64_t end_ns,
                            const std::shared_ptr<ThreadLog>& thread) {
  const bool goes_on = part != Outside::no;
  if (!sources_.run().has_requests) {
    set_skipping(false, clock_.now());
  }
  recorded_anything_ = output_holds_trace_ = true;
  sources_.close({.type = Mark::Type::close_stretch,
                  .more_follows = goes_on,
                  .time_ns = end_ns,
                  .thread = thread,
                  .outside = part},
                 false);
  period_ = Period::none;
  if (goes_on) {
    open_found_period(end_ns, thread);
  }
}

void Session::open_found_period(std::int64_t start_ns, const std::shared_ptr<ThreadLog>& thread) {
  const bool has_requests = sources_.run().has_requests;
  sources_.open({.type = has_requests ? Mark::Type::open_stretch : Mark::Type::open_trial_step,
                 .step = step_num_,
                 .cycle = cycles_.current(),
                 .time_ns = start_ns,
                 .thread = thread});
  period_ = has_requests ? Period::stretch : Period::trial_step;
}

void Session::set_skipping(bool skips, std::int64_t now_ns) {
  if (skips != sources_.is_skipping()) {
    sources_.set_skipping(skips);
    samples_.set_recorded(!skips);
    whole_since_ns_ = skips ? kStillOpen : now_ns;
  }
}

}  // namespace stepscope::detail
