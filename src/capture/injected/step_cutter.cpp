#include "capture/injected/step_cutter.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/run_notes.h"

namespace stepscope::injected {

using detail::Interval;
using detail::Outside;
using detail::RangeKind;

namespace {

/// The last end of a call between the two times, or else the first of them.
std::int64_t end_of(const LoggedCalls& calls, std::int64_t from_ns, std::int64_t until_ns) {
  for (const LoggedCall& call : calls) {
    from_ns = call.time.end_ns <= until_ns ? std::max(from_ns, call.time.end_ns) : from_ns;
  }
  return from_ns;
}

}  // namespace

StepCutter::StepCutter(detail::Session& session, LoopWatch& watch, std::string marker,
                       bool has_budget)
    : session_(&session), watch_(&watch), marker_(std::move(marker)), has_budget_(has_budget) {}

detail::LoggedRange StepCutter::add_span(RangeKind kind, std::string_view name, Interval time) {
  time.start_ns = std::max(time.start_ns, start_ns_);
  return thread_ && time.start_ns < time.end_ns ? thread_->insert_span({.kind = kind}, name, time)
                                                : detail::LoggedRange();
}

void StepCutter::set_aside(RangeKind kind, Interval time) {
  asides_.push_back({.kind = kind, .time = time});
  if (kind == RangeKind::validation) {
    fetches_.forget(time);
    session_->add_pass(time);
  } else {
    session_->add_checkpoint(time);
  }
}

void StepCutter::time_call(std::int64_t detail::TimedCalls::* part, Interval time) {
  // A program may run backward passes for ever, and end no step.
  if (constexpr std::size_t kMostKept = 16'384; calls_.size() < kMostKept) {
    calls_.push_back({.part = part, .time = time});
  }
}

void StepCutter::resume_at(std::int64_t time_ns) {
  if (steps_ == 0 || time_ns <= start_ns_) {
    return;
  }
  const AsideTimes aside = take_asides(time_ns);
  const std::int64_t whole_ns = time_ns - std::exchange(start_ns_, time_ns);
  session_->add_other_times({.between_steps_ns = std::max<std::int64_t>(
                                 whole_ns - aside.validation_ns - aside.checkpoints_ns, 0),
                             .checkpoints_between_steps_ns = aside.checkpoints_ns});
  session_->end_outside(Outside::between_steps, time_ns, thread_);
}

void StepCutter::begin_long_step(const Turn& turn, bool is_fetching, std::int64_t until_ns) {
  if (!thread_ || ((steps_ > 0 || has_guessed_start_) && turn.resume_ns <= start_ns_)) {
    return;
  }
  const std::int64_t earliest_ns = std::max(turn.resume_ns, start_ns_);
  std::optional<std::int64_t> start_ns =
      marker_.empty() ? start_of_forward(*thread_, earliest_ns) : turn.backward_ns;
  if (turn.follows_fetch && (start_ns || is_fetching)) {
    start_ns = earliest_ns;
  }
  if (!start_ns || *start_ns >= until_ns) {
    return;
  }
  if (steps_ > 0) {
    resume_at(turn.resume_ns);
  } else {
    has_guessed_start_ = true;
    session_->guess_first_step(start_ns_ = *start_ns, thread_);
  }
}

std::int64_t StepCutter::cut_step(Iterations& iterations, std::size_t count, std::int64_t now_ns,
                                  bool is_prompt) {
  const std::vector<Turn> turns = iterations.take(count);
  const Turn& last = turns.back();
  const Turn* next = iterations.turns().empty() ? nullptr : iterations.turns().data();
  if (steps_ == 0) {
    cut_setup(turns.front(), last, next);
  } else {
    resume_at(turns.front().resume_ns);
  }

  std::int64_t end_ns = last.next_fetch_ns.value_or(last.end_ns);
  // A recorded step may follow one that had no operators to show where it ended.
  if (thread_ && !is_under_budget() && marker_.empty()) {
    if (!last.next_fetch_ns) {
      const std::int64_t until_ns = next != nullptr ? next->backward_ns : now_ns;
      end_ns = end_of_repeat(*thread_, {last.end_ns, until_ns}, tail_);
    } else if (steps_ < 2) {
      tail_ = calls_in(*thread_, {last.end_ns, end_ns});
    }
  }
  end_ns = std::max(end_ns, start_ns_);
  describe(turns);
  const AsideTimes aside = take_asides(end_ns);
  const Interval time{std::exchange(start_ns_, end_ns), end_ns};
  const StepFigures figures = fetches_.take(time);
  const detail::FoundStep step{.time = time,
                               .thread = thread_,
                               .validation_ns = aside.validation_ns,
                               .is_prompt = is_prompt,
                               .figures = figures,
                               .calls = take_calls(time, figures)};
  watch_->add_step({.step = steps_,
                    .time = step.time,
                    .own_ns = step.time.length() - aside.validation_ns - aside.checkpoints_ns});
  session_->end_found_step(step);
  if (steps_++ == 0) {
    leave_note(kSteppedNote);
  }
  return step.time.length() - step.validation_ns;
}

void StepCutter::cut_teardown(std::int64_t now_ns) {
  const AsideTimes aside = take_asides(now_ns);
  const std::int64_t whole_ns = now_ns - std::exchange(start_ns_, now_ns);
  session_->add_other_times({.teardown_ns = std::max<std::int64_t>(
                                 whole_ns - aside.validation_ns - aside.checkpoints_ns, 0)});
  session_->end_outside(Outside::teardown, now_ns, thread_);
}

/// A loader shows where the first step begins. Otherwise that is where its forward pass begins, or
/// earlier by as many calls as come before the second step's too.
void StepCutter::cut_setup(const Turn& first, const Turn& last, const Turn* next) {
  const std::int64_t earliest_ns = std::max(first.resume_ns, start_ns_);
  std::int64_t start_ns = earliest_ns;
  const bool has_loader = first.follows_fetch && (next == nullptr || next->follows_fetch);
  if (thread_ && !has_loader) {
    const LoggedCalls before =
        calls_before_model(first, {earliest_ns, first.backward_ns}, start_ns);
    if (next != nullptr) {
      std::int64_t next_start_ns = 0;
      tail_ = calls_before_model(*next, {last.end_ns, next->backward_ns}, next_start_ns);
      const CommonEnding head =
          common_ending(before, tail_, start_ns - (next->end_ns - last.end_ns));
      if (head.in_second > 0) {
        start_ns = before[before.size() - head.in_first].time.start_ns;
        next_start_ns = tail_[tail_.size() - head.in_second].time.start_ns;
      }
      tail_.resize(tail_.size() - head.in_second);
      // A step may begin with code that runs no operator.
      const std::int64_t lead_ns = next_start_ns - end_of(tail_, last.end_ns, next_start_ns);
      start_ns = std::max(start_ns - lead_ns, end_of(before, earliest_ns, start_ns));
    } else if (!marker_.empty() && !before.empty() &&
               std::ranges::any_of(calls_in(*thread_, {start_ns, first.backward_ns}, 1),
                                   &LoggedCall::is_operator)) {
      start_ns = earliest_ns;  // One operator says nothing of where its step began.
    }
  }
  take_asides(start_ns);
  start_ns_ = start_ns;
  session_->end_outside(Outside::setup, start_ns, thread_);
}

LoggedCalls StepCutter::calls_before_model(const Turn& turn, Interval window,
                                           std::int64_t& model_ns) {
  LoggedCalls calls = calls_in(*thread_, window);
  const std::optional<std::int64_t> node =
      first_node_run(session_->logs(), {window.end_ns, turn.end_ns});
  const auto is_no_later = [&](const LoggedCall& call) {
    return call.sequence >= 0 && call.sequence <= node;
  };
  // The model's first call is no longer in the log.
  if (has_guessed_start_ && window.start_ns == start_ns_ &&
      (!marker_.empty() || std::ranges::none_of(calls, is_no_later))) {
    model_ns = start_ns_;
    return {};
  }
  // A marker is the last call to have begun, or is inside that.
  const std::size_t count = marker_.empty() ? calls_before_node(calls, node)
                                            : calls.size() - std::min<std::size_t>(calls.size(), 1);
  model_ns = count < calls.size() ? calls[count].time.start_ns : window.end_ns;
  calls.resize(count);
  return calls;
}

StepCutter::AsideTimes StepCutter::take_asides(std::int64_t until_ns) {
  AsideTimes times;
  std::erase_if(asides_, [&](const Aside& aside) {
    if (aside.time.start_ns >= until_ns) {
      return false;
    }
    (aside.kind == RangeKind::validation ? times.validation_ns : times.checkpoints_ns) +=
        aside.time.length();
    return true;
  });
  return times;
}

detail::TimedCalls StepCutter::take_calls(Interval step, const StepFigures& figures) {
  const auto wait = round<std::chrono::nanoseconds>(figures.data_wait.value_or(Duration::zero()));
  detail::TimedCalls sum{.steps = 1, .data_ns = wait.count()};
  std::erase_if(calls_, [&](const TimedCall& call) {
    const bool has_begun = call.time.start_ns < step.end_ns;
    sum.*call.part += has_begun && call.time.start_ns >= step.start_ns ? call.time.length() : 0;
    return has_begun;
  });
  return steps_ > 0 ? sum : detail::TimedCalls();  // Mean phases leave out the first step.
}

void StepCutter::describe(const std::vector<Turn>& turns) {
  constexpr std::int64_t kStepsToDescribe = 16;
  if (steps_ >= kStepsToDescribe) {
    return;
  }
  std::int64_t passes = 0;
  for (const Turn& turn : turns) {
    passes += turn.backward_passes;
  }
  std::string rule = turns.front().follows_fetch ? "data loading" : "";
  if (passes > 0) {
    rule += rule.empty() ? "" : ", ";
    rule += passes == 1 ? "a backward pass" : std::to_string(passes) + " backward passes";
  }
  rule += rule.empty() ? "" : " and ";
  rule += turns.size() == 1 ? "an update" : std::to_string(turns.size()) + " updates";
  ++rules_[marker_.empty() ? "one iteration: " + rule : "the time up to each end of " + marker_];
  session_->set_step_rule(
      std::ranges::max_element(rules_, {}, [](auto& each) { return each.second; })->first);
}

}  // namespace stepscope::injected
