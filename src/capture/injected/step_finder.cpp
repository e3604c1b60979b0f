#include "capture/injected/step_finder.h"

#include <algorithm>
#include <utility>

#include "base/names.h"
#include "base/run_notes.h"
#include "capture/operators/observer.h"
#include "capture/samples/thread_labels.h"
#include "capture/session/process.h"
#include "model/roles.h"

namespace stepscope::injected {

using detail::Interval;
using detail::kStillOpen;
using detail::RangeKind;

StepFinder::StepFinder(detail::Session& session, LoopWatch& watch, const std::string& marker,
                       bool has_budget)
    : session_(&session),
      watch_(&watch),
      has_marker_(!marker.empty()),
      marks_optimizer_(!detail::is_python_process()),
      cutter_(session, watch, marker, has_budget) {}

/// Until the first update, any thread may be the loop's. Later, another takes over if it goes on
/// with the loop's optimizer, or updates while the loop does not.
bool StepFinder::follows(const Sighting& sighting, bool is_end) {
  constexpr std::int64_t kUpdatesToTakeOver = 3;
  const Sign sign = sighting.sign;
  const bool has_updated = sign == Sign::update && is_end;
  if (detail::own_thread_id() != thread_) {
    if (is_in_backward_ && cutter_.thread() && !cutter_.thread()->has_exited()) {
      return has_updated;  // A device's thread may run optimizers for the backward pass.
    }
    const bool trains = sign == Sign::backward || sign == Sign::update;
    const bool takes_over = has_updated_
                                ? (trains && cutter_.thread() && cutter_.thread()->has_exited()) ||
                                      (has_updated && !has_marker_ &&
                                       (iterations_.knows(sighting.optimizer) ||
                                        ++updates_elsewhere_ >= kUpdatesToTakeOver))
                                : trains || (!iterations_.open_turn() && sign != Sign::grad_mode &&
                                             sign != Sign::eval_mode && sign != Sign::save);
    if (!takes_over) {
      return false;
    }
    end_inference(sighting.time.start_ns, std::nullopt);
    cut_steps_if_whole(sighting.time.start_ns);
    thread_ = detail::own_thread_id();
    cutter_.set_thread(detail::observed_thread());
    watch_->set_thread(thread_, sighting.time.start_ns);
    iterations_.forget_fetches();
    cpp_fetch_ns_ = no_grad_ns_ = std::nullopt;
    is_in_backward_ = false;
    if (std::exchange(saves_, 0) > 0) {
      session_->set_saving(false);
    }
  }
  updates_elsewhere_ = has_updated ? 0 : updates_elsewhere_;
  nodes_ = sighting.nodes;
  last_sign_ns_ = sighting.time.end_ns;
  return true;
}

void StepFinder::begin(const Sighting& sighting) {
  const std::int64_t now_ns = sighting.time.start_ns;
  watch_->begin(sighting.sign, now_ns);
  end_cpp_fetch(now_ns);
  if (sighting.sign == Sign::pass) {
    begin_pass(now_ns);
  } else if (sighting.sign == Sign::fetch) {
    fetch_ns_ = now_ns;
    begin_fetch(now_ns);
  } else if (is_part_of_evaluation(sighting.sign)) {
    return;
  } else if (sighting.sign == Sign::backward || sighting.sign == Sign::gradients) {
    begin_backward(sighting);
  } else if (sighting.sign == Sign::save) {
    end_inference(now_ns, sighting.nodes);
    ++saves_;
    session_->set_saving(true);
  } else {
    end_inference(now_ns, std::nullopt);
    if (sighting.sign == Sign::zero_grad) {
      // One batch may have several backward passes before the one that trains, as in an attack.
      const std::optional<Turn>& turn = iterations_.open_turn();
      is_warm_up_if_fetches_ = turn && turn->follows_fetch && !iterations_.has_fetched();
      if (!is_warm_up_if_fetches_) {
        forget_warm_up();
      }
    }
  }
}

void StepFinder::end(const Sighting& sighting) {
  const Interval time = sighting.time;
  watch_->end(sighting.sign, time.end_ns);
  fetch_ns_.reset();
  if (sighting.sign == Sign::fetch) {
    cutter_.fetches().add(time, sighting.has_failed);
  }
  if (sighting.sign == Sign::update && !sighting.has_failed) {
    has_optimizer_ = true;
    // One that ran a closure has the forward and the backward pass inside it.
    Sighting update = sighting;
    update.time.start_ns = std::clamp(last_backward_.end_ns, time.start_ns, time.end_ns);
    if (!is_in_backward_) {
      cutter_.time_call(&detail::TimedCalls::optimizer_ns, update.time);
    }
    end_update(update, marks_optimizer_);
  } else if (sighting.sign == Sign::backward || sighting.sign == Sign::gradients) {
    last_backward_ = time;
    is_in_backward_ = false;
    cutter_.time_call(&detail::TimedCalls::backward_ns, time);
    cutter_.add_span(RangeKind::phase, detail::kBackwardCallName, time);
    if (std::exchange(has_updated_in_backward_, false)) {
      iterations_.extend_turn(time.end_ns);
      end_turn(time.end_ns);
    }
  } else if (sighting.sign == Sign::zero_grad) {
    cutter_.time_call(&detail::TimedCalls::optimizer_ns, time);
    cutter_.add_span(RangeKind::phase, name_of(detail::Phase::optimizer), time);
  } else if (sighting.sign == Sign::loading) {
    cutter_.add_span(RangeKind::phase, kDataPhase, time);
  } else if (sighting.sign == Sign::pass) {
    cutter_.add_span(RangeKind::phase, kDataPhase, time);
    pass_ready_ns_ = time.end_ns;
  } else if (sighting.sign == Sign::fetch && sighting.has_failed && !no_grad_ns_) {
    validation_.note_last_fetch(time.end_ns);
    iterations_.forget_fetches();
    pause_until(time.end_ns);
  } else if (sighting.sign == Sign::save) {
    end_save(time);
  }
}

void StepFinder::note(const Sighting& sighting) {
  const std::int64_t now_ns = sighting.time.end_ns;
  if (sighting.sign == Sign::optimizer_made) {
    watch_->expect_steps();
    note_new_optimizer(sighting);
  } else if (sighting.sign == Sign::eval_mode) {
    validation_.note_eval_mode(now_ns, sighting.nodes, iterations_.has_fetched());
  } else if (sighting.sign == Sign::train_mode) {
    end_inference(now_ns, sighting.nodes);
    resume_ns_ = seeks_resume_ ? now_ns : resume_ns_;
  } else if (sighting.sign == Sign::sampler_reset) {
    end_cpp_fetch(now_ns);
    begin_pass(now_ns);
    pass_ready_ns_ = now_ns;
  } else if (sighting.sign == Sign::indices_drawn) {
    end_cpp_fetch(sighting.time.start_ns);
    begin_fetch(sighting.time.start_ns);
    if (sighting.time.length() > 0) {  // It has waited for a worker, and has its batch now.
      cutter_.add_span(RangeKind::phase, kDataPhase, sighting.time);
      watch_->begin(Sign::fetch, sighting.time.start_ns);
      watch_->end(Sign::fetch, now_ns);
    } else {
      cpp_fetch_ns_ = now_ns;
    }
  }
}

void StepFinder::begin_first_marker(std::int64_t now_ns) {
  if (!first_marker_ns_) {
    thread_ = detail::own_thread_id();
    cutter_.set_thread(detail::observed_thread());
    watch_->expect_steps();
    watch_->set_thread(thread_, now_ns);
    first_marker_ns_ = start_of_new_range(cutter_.thread().get(), now_ns);
  }
}

void StepFinder::end_marker(Interval time) {
  if (const std::int64_t thread = detail::own_thread_id(); thread != thread_ || !has_updated_) {
    if (has_updated_ && cutter_.thread() && !cutter_.thread()->has_exited()) {
      leave_note(kMarkerThreadsNote);
    }
    thread_ = thread;
    cutter_.set_thread(detail::observed_thread());
    watch_->set_thread(thread_, time.end_ns);
  }
  has_updated_ = true;
  last_sign_ns_ = time.end_ns;
  end_cpp_fetch(time.end_ns);
  iterations_.note_update(0, time, 0);
  session_->pass_step(thread_);
  tell_watch(time.end_ns);
  watch_->pass_turn(cutter_.steps() + std::ssize(iterations_.turns()), time.end_ns);
  // The first step waits for the second, which shows where it began.
  cut_steps(has_steps() || iterations_.turns().size() > 1, time.end_ns);
}

void StepFinder::tell_watch(std::int64_t now_ns) {
  using detail::Aside;
  Aside aside = Aside::none;
  if (saves_ > 0) {
    aside = Aside::checkpoint;
  } else if (has_marker_) {
    aside = has_updated_ ? Aside::none : Aside::between_steps;
  } else if (has_updated_ && (validation_ns_ || validation_.is_in_eval_mode())) {
    aside = Aside::validation;
  } else if (seeks_resume_) {
    aside = Aside::between_steps;
  }
  watch_->set_aside(aside, now_ns);
}

void StepFinder::tick(std::int64_t now_ns) {
  constexpr std::int64_t kQuietNs = 500'000'000;
  // With no loader, only the second step shows where the first began, so that is worth a wait.
  constexpr std::int64_t kFirstQuietNs = 5'000'000'000;
  const bool knows_start = has_steps() || iterations_.first_turn(resume_ns_).follows_fetch;
  look_for_validation(now_ns);
  tell_watch(now_ns);
  // A loop that hangs, or is killed, must not lack its last step.
  if (now_ns - last_sign_ns_ > std::max(knows_start ? kQuietNs : kFirstQuietNs, 3 * step_ns_)) {
    cut_steps_if_whole(now_ns);
  }
}

void StepFinder::prepare_for_cut(std::int64_t until_ns) {
  constexpr std::size_t kMostCallsAfterBatch = 1000;
  const bool is_fetching = fetch_ns_.value_or(cpp_fetch_ns_.value_or(until_ns)) < until_ns;
  // A pass ends at the next sign of training, which may come too late for what it ran until then.
  if (validation_ns_ && !no_grad_ns_ && !is_fetching && last_sign_ns_ < until_ns &&
      cutter_.thread() &&
      calls_in(*cutter_.thread(), {last_sign_ns_, kStillOpen}, kMostCallsAfterBatch).size() ==
          kMostCallsAfterBatch) {
    end_inference(until_ns, std::nullopt);
  }
  if (!iterations_.turns().empty() && iterations_.turns().back().end_ns < until_ns) {
    cut_steps_if_whole(detail::Clock::calibrated().now());
  }
  if (thread_ == 0) {  // A loop with no optimizer gives no sign before its first backward pass.
    cutter_.set_thread(detail::observed_thread());
  }
  if ((!has_marker_ || first_marker_ns_) && !validation_ns_ && saves_ == 0) {
    cutter_.begin_long_step(has_marker_ ? Turn{.backward_ns = first_marker_ns_.value_or(0)}
                                        : iterations_.first_turn(resume_ns_),
                            is_fetching, until_ns);
  }
}

void StepFinder::settle(std::int64_t now_ns) {
  end_cpp_fetch(now_ns);
  // This may be another thread than the loop's, so only the log shows what that has run.
  const LoggedCalls calls =
      cutter_.thread() ? calls_in(*cutter_.thread(), {last_sign_ns_, now_ns}) : LoggedCalls();
  const bool has_made_nodes = std::ranges::any_of(
      calls, [](const LoggedCall& call) { return call.is_of_model && call.sequence >= 0; });
  end_inference(has_made_nodes ? std::min(calls.back().time.end_ns, now_ns) : now_ns,
                nodes_ + (has_made_nodes ? 1 : 0));
  has_updated_in_backward_ = false;
  cut_steps(true, now_ns);
  if (has_steps()) {
    cutter_.cut_teardown(now_ns);
  }
}

void StepFinder::note_new_optimizer(const Sighting& sighting) {
  const std::int64_t now_ns = sighting.time.end_ns;
  // All of Python's are seen to update, so nothing else need be taken for an update.
  has_optimizer_ = has_optimizer_ || !marks_optimizer_;
  if (!has_updated_) {
    forget_warm_up();
    pause_until(optimizer_made_ns_ = now_ns);
    iterations_.forget_fetches();
    return;
  }
  iterations_.note_new_optimizer();
  // It ends the set-up of a new stage, unless each step makes one, or this step has begun.
  if (!has_new_optimizer_ && (seeks_resume_ || sighting.nodes == nodes_at_turn_)) {
    pause_until(now_ns);
  }
}

void StepFinder::begin_pass(std::int64_t now_ns) {
  if (has_marker_) {
    return;
  }
  forget_warm_up();
  iterations_.note_pass();
  if (iterations_.seem_whole() && iterations_.turns().front().follows_fetch) {
    cut_steps_if_whole(now_ns);
  }
  validation_.note_pass(now_ns);
  if (no_grad_ns_) {
    pause_until(now_ns);
  } else {
    resume_ns_ = now_ns;
    seeks_resume_ = false;
  }
}

void StepFinder::begin_fetch(std::int64_t start_ns) {
  constexpr std::int64_t kLongestStartNs = 100'000'000;
  if (has_marker_) {
    return;
  }
  if (std::exchange(is_warm_up_if_fetches_, false)) {
    forget_warm_up();
  }
  validation_.note_fetch();
  look_for_validation(start_ns);
  // A program may make its loader ready long before it trains.
  const bool is_late =
      start_ns - std::exchange(pass_ready_ns_, {}).value_or(start_ns) > kLongestStartNs;
  if (no_grad_ns_ && (!has_updated_ || validation_ns_ || validation_.is_in_eval_mode())) {
    pause_until(start_ns);
    return;
  }
  if (std::exchange(seeks_resume_, false) || is_late) {
    resume_ns_ = std::max(resume_ns_, start_ns);
  }
  iterations_.note_fetch(start_ns);
  if (iterations_.seem_whole() && iterations_.turns().back().next_fetch_ns && !validation_ns_) {
    cut_step(iterations_.turns().size(), start_ns, true);
  }
}

void StepFinder::end_cpp_fetch(std::int64_t now_ns) {
  if (const auto start_ns = std::exchange(cpp_fetch_ns_, {}); start_ns && cutter_.thread()) {
    cutter_.add_span(RangeKind::phase, kDataPhase,
                     {*start_ns, end_of_batch(*cutter_.thread(), {*start_ns, now_ns})});
  }
}

void StepFinder::begin_backward(const Sighting& sighting) {
  const std::int64_t now_ns = sighting.time.start_ns;
  is_in_backward_ = true;
  if (has_marker_) {
    return;
  }
  constexpr std::int64_t kLongestForwardNs = 250'000'000;
  if (now_ns - last_backward_.end_ns > std::max(kLongestForwardNs, 20 * last_backward_.length())) {
    forget_warm_up();
  }
  end_inference(now_ns, std::nullopt);
  if (iterations_.are_surely_whole() && !iterations_.turns().front().follows_fetch) {
    cut_step(iterations_.turns().size(), now_ns, false);
  }
  if (!iterations_.open_turn() && iterations_.turns().empty()) {
    cutter_.resume_at(resume_ns_);
    const std::int64_t since_ns = std::max(optimizer_made_ns_, last_backward_.end_ns);
    const auto is_inference = [](const LoggedCall& call) {
      return call.is_of_model && call.sequence < 0;
    };
    if (!has_updated_ && cutter_.thread() &&
        std::ranges::any_of(calls_in(*cutter_.thread(), {since_ns, now_ns}), is_inference)) {
      validation_.expect_inference();
    }
  }
  iterations_.note_backward(now_ns, resume_ns_);
  seeks_resume_ = false;
}

void StepFinder::end_update(const Sighting& sighting, bool is_phase) {
  const Interval time = sighting.time;
  if (is_phase && !is_in_backward_) {
    cutter_.add_span(RangeKind::phase, name_of(detail::Phase::optimizer), time);
  }
  if (has_marker_) {
    return;
  }
  has_updated_ = true;
  seeks_resume_ = false;
  if (iterations_.note_update(sighting.optimizer, time, resume_ns_)) {
    validation_.note_turn(time.end_ns);
    has_new_optimizer_ = iterations_.turns().back().follows_new_optimizer;
    nodes_at_turn_ = nodes_;
  }
  has_updated_in_backward_ = is_in_backward_;
  if (!is_in_backward_) {
    end_turn(time.end_ns);
  }
}

void StepFinder::end_turn(std::int64_t now_ns) {
  session_->pass_step(thread_);
  if (!has_steps()) {
    step_ns_ = 2 * (now_ns - iterations_.turns().front().backward_ns);  // With its forward pass.
    validation_.guess_step_time(step_ns_);
  }
  cut_steps(false, now_ns);
  // The next step can be recorded only if it is known to begin before it does.
  const bool is_whole = iterations_.seem_whole() && !iterations_.turns().front().follows_fetch;
  watch_->pass_turn(cutter_.steps() + (is_whole ? 1 : 0), now_ns);
  if (is_whole && cutter_.is_under_budget()) {
    cut_step(iterations_.turns().size(), now_ns, true);
  }
}

void StepFinder::end_save(Interval time) {
  saves_ -= saves_ > 0 ? 1 : 0;
  session_->set_saving(false);
  cutter_.add_span(RangeKind::hook, detail::kCheckpointPhase, time);
  if (has_updated_) {
    cutter_.set_aside(RangeKind::hook, time);
  }
  pause_until(time.end_ns);
}

/// A backward pass whose gradients no update used was part of the set-up.
void StepFinder::forget_warm_up() {
  if (!has_updated_ && iterations_.open_turn()) {
    iterations_.forget_backward();
    resume_ns_ = std::max(resume_ns_, last_backward_.end_ns);
  }
}

void StepFinder::pause_until(std::int64_t time_ns) {
  resume_ns_ = time_ns;
  seeks_resume_ = true;
}

void StepFinder::cut_steps_if_whole(std::int64_t now_ns) {
  if (!validation_ns_ && saves_ == 0 && !has_updated_in_backward_ &&
      (!has_steps() || iterations_.seem_whole())) {
    cut_steps(true, now_ns);
  }
}

void StepFinder::cut_steps(bool is_final, std::int64_t now_ns) {
  while (const std::size_t turns = iterations_.next_size(is_final)) {
    cut_step(turns, now_ns, has_marker_ && turns == iterations_.turns().size());
  }
}

void StepFinder::cut_step(std::size_t turns, std::int64_t now_ns, bool is_prompt) {
  step_ns_ = cutter_.cut_step(iterations_, turns, now_ns, is_prompt);
  validation_.note_step(step_ns_, static_cast<std::int64_t>(turns));
}

}  // namespace stepscope::injected
