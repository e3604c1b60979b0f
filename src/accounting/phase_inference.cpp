#include "accounting/phase_inference.h"

#include <algorithm>
#include <utility>

namespace stepscope::detail {
namespace {

Precedence precedence_of(Phase phase) {
  switch (phase) {
    case Phase::backward:
      return Precedence::backward;
    case Phase::optimizer:
      return Precedence::optimizer;
    case Phase::communication:
      return Precedence::collective_call;
    case Phase::data:
      return Precedence::data_wait;
    default:
      return Precedence::forward;
  }
}

PhaseClaim claim_for(Interval time, Phase phase) {
  return {.time = time, .precedence = precedence_of(phase), .phase = phase};
}

}  // namespace

void PhaseInference::add(const Input& input, std::vector<PhaseClaim>& claims) {
  input_ = input;
  claims_ = &claims;
  runs_.clear();
  decided_runs_ = 0;
  inside_until_ns_ = marked_until_ns_ = INT64_MIN;
  is_in_backward_ = may_join_ = false;
  with_gradients_ = nullptr;
  if (input.starts_step) {
    is_past_forward_ = optimizer_ran_backward_ = has_model_begun_ = false;
  }
  for (const Ranges ranges : {input.loop_thread->continued, input.loop_thread->begun}) {
    for (const EventRecord* range : ranges) {
      if (range->start_ns >= inside_until_ns_ && (!range->async || range->has_children)) {
        add_range(*range);
      }
    }
  }
  catch_up(input.time.end_ns);
  if (optimizer_) {
    end_optimizer();
  }
  if (!input.ends_step) {  // What follows is not known, so the likeliest phase must do.
    for (Run& run : std::span(runs_).subspan(decided_runs_)) {
      run.clue = run.clue == Clue::has_gradients ? Clue::makes_nodes : run.clue;
    }
  }
  decide(Phase::none, Phase::none);
  trim_forward();

  for (std::size_t index = 0; index < runs_.size(); ++index) {
    const Run& run = runs_[index];
    if (run.phase == Phase::none) {
      continue;
    }
    if (run.joins_previous && runs_[index - 1].phase == run.phase) {
      claims.push_back(claim_for({runs_[index - 1].time.end_ns, run.time.start_ns}, run.phase));
    }
    claims.push_back(claim_for(run.time, run.phase));
  }
}

void PhaseInference::add_range(const EventRecord& range) {
  const Key& key = *range.key;
  if (key.is_marked_span()) {
    marked_until_ns_ = std::max(marked_until_ns_, range.end_ns);
  }
  if (!is_operator_or_user_range(key.kind)) {
    return;
  }
  catch_up(range.start_ns);
  const Role role = role_of(range);
  const Interval time = interval_of(range);
  const bool is_marked = range.start_ns < marked_until_ns_;
  inside_until_ns_ = passes_phase_on(role) ? range.end_ns : inside_until_ns_;
  switch (role) {
    case Role::backward_node:
      add_backward(time);
      break;
    case Role::optimizer_step:
      if (!optimizer_) {
        decide(Phase::none, Phase::none);
        optimizer_ = time;
        // One that began before the step, as when a hook inside it calls step(), ends no forward.
        is_past_forward_ = is_past_forward_ || range.start_ns >= input_.time.start_ns;
        is_in_backward_ = may_join_ = false;
      }
      break;
    case Role::data_wait:
      decide(Phase::none, Phase::none);
      is_in_backward_ = may_join_ = false;
      [[fallthrough]];
    case Role::zero_grad:
      claims_->push_back(claim_for(time, phase_of(role)));
      break;
    case Role::collective_call:
      append(time, Phase::communication, Clue::decided);
      break;
    default:
      if (key.kind == RangeKind::op && role != Role::collective) {
        add_operator(range, is_marked);
      }
  }
}

void PhaseInference::add_operator(const EventRecord& range, bool is_marked) {
  may_join_ = may_join_ && !is_in_backward_;
  is_in_backward_ = false;
  const bool updates_parameter = range.key->updates_parameter;
  if (updates_parameter) {
    decide(Phase::none, Phase::optimizer);
    is_past_forward_ = true;
  }
  if (is_marked) {
    return;
  }
  const std::string_view layer = range.key->layer;
  const std::string_view model = layer.substr(0, layer.find('.'));
  if (updates_parameter || !is_past_forward_) {
    append(interval_of(range), updates_parameter ? Phase::optimizer : Phase::forward, Clue::decided,
           model);
    look_for_model(range);
    return;
  }
  const Clue before = runs_.size() > decided_runs_ ? runs_.back().clue : Clue::none;
  Clue clue = Clue::none;
  if (range.sequence >= 0) {
    // Autograd's sequence number moves on with each node that it makes.
    const bool has_moved = sequence_ >= 0 && range.sequence != sequence_;
    clue = has_moved || before == Clue::makes_nodes ? Clue::makes_nodes : Clue::has_gradients;
    sequence_ = range.sequence;
  } else if (optimizer_ran_backward_ &&
             (before == Clue::updates || writes_in_place(range.key->name))) {
    clue = Clue::updates;
  }
  append(interval_of(range), Phase::none, clue, model);
  look_for_model(range);
}

/// For the operator that was appended last.
void PhaseInference::look_for_model(const EventRecord& range) {
  if (range.sequence >= 0) {
    if (with_gradients_ != nullptr && with_gradients_->sequence != range.sequence) {
      credit_node_to_model();
    }
    with_gradients_ = &range;
    its_run_ = runs_.size() - 1;
  }
  if (Run& run = runs_.back(); run.model_ns == kStillOpen &&
                               (!range.key->layer.empty() || is_model_operator(range.key->name))) {
    run.model_ns = range.start_ns;
  }
}

void PhaseInference::credit_node_to_model() {
  if (const EventRecord* maker = std::exchange(with_gradients_, nullptr)) {
    runs_[its_run_].model_ns = std::min(runs_[its_run_].model_ns, maker->start_ns);
  }
}

/// What comes before the model may be anything, such as a loader of the program's own.
void PhaseInference::trim_forward() {
  for (Run& run : runs_) {
    has_model_begun_ = has_model_begun_ && (!run.follows_break || &run == runs_.data());
    if (run.phase != Phase::forward || has_model_begun_) {
      continue;
    }
    has_model_begun_ = run.model_ns != kStillOpen;
    run.phase = has_model_begun_ ? Phase::forward : Phase::none;
    run.time.start_ns = std::min(run.model_ns, run.time.end_ns);
  }
}

void PhaseInference::add_backward(Interval time) {
  if (!std::exchange(is_in_backward_, true)) {
    credit_node_to_model();
    decide(Phase::forward, Phase::forward);
    may_join_ = false;
  }
  is_past_forward_ = true;
  optimizer_ran_backward_ = optimizer_.has_value();
  if (time.start_ns >= marked_until_ns_) {
    append(time, Phase::backward, Clue::decided);
  }
}

/// Handles what happened up to then outside the loop's operators.
void PhaseInference::catch_up(std::int64_t time_ns) {
  std::span<const Interval>& backward = input_.backward_elsewhere;
  while (true) {
    const std::int64_t backward_ns = backward.empty() ? kStillOpen : backward.front().start_ns;
    if (optimizer_ && optimizer_->end_ns <= std::min(time_ns, backward_ns)) {
      end_optimizer();
      optimizer_ran_backward_ = false;
    } else if (backward_ns <= time_ns) {
      add_backward(backward.front());
      backward = backward.subspan(1);
    } else {
      return;
    }
  }
}

/// An optimizer's range is all its own, unless it ran a closure. Then only its updates are.
void PhaseInference::end_optimizer() {
  const Interval range = std::exchange(optimizer_, {}).value_or(Interval{});
  const bool ran_closure =
      optimizer_ran_backward_ || std::ranges::count(std::span(runs_).subspan(decided_runs_),
                                                    Clue::makes_nodes, &Run::clue) > 0;
  decide(ran_closure ? Phase::none : Phase::optimizer, Phase::optimizer);
  if (!ran_closure) {
    claims_->push_back(
        {.time = range, .precedence = Precedence::optimizer_range, .phase = Phase::optimizer});
  } else if (runs_.empty() || runs_.back().phase != Phase::optimizer) {
    return;
  } else {
    runs_.back().time.end_ns = std::max(runs_.back().time.end_ns, range.end_ns);
  }
  may_join_ = false;
}

void PhaseInference::append(Interval time, Phase phase, Clue clue, std::string_view model) {
  // Nothing shows what a long gap is for, unless it is between two layers of one model, or two
  // updates.
  constexpr std::int64_t kLongestGapNs = 1'000'000;
  const bool is_in_model = std::exchange(last_model_, model) == model && !model.empty();
  const bool follows_break = !std::exchange(may_join_, true);
  const Interval gap{follows_break ? time.start_ns : runs_.back().time.end_ns, time.start_ns};
  const bool is_explained =
      is_in_model || clue == Clue::updates || gap.start_ns >= gap.end_ns - kLongestGapNs;
  const bool joins =
      !follows_break && (phase == Phase::backward || (is_explained && !is_wait(gap)));
  if (joins && runs_.back().phase == phase && runs_.back().clue == clue) [[likely]] {
    runs_.back().time.end_ns = std::max(runs_.back().time.end_ns, time.end_ns);
    return;
  }
  if (!runs_.empty()) {  // An operator of the program's own may have several phases inside it.
    runs_.back().time.end_ns = std::min(runs_.back().time.end_ns, time.start_ns);
  }
  runs_.push_back({.time = time,
                   .phase = phase,
                   .clue = clue,
                   .joins_previous = joins,
                   .follows_break = follows_break});
}

/// A gap between two operators is a wait if it is long and a collective ends in it.
bool PhaseInference::is_wait(Interval gap) const {
  constexpr std::int64_t kLongestDispatchNs = 50'000;
  if (input_.collective_ends.empty() || gap.start_ns > gap.end_ns - kLongestDispatchNs) {
    return false;
  }
  const auto end = std::ranges::upper_bound(input_.collective_ends, gap.start_ns);
  return end != input_.collective_ends.end() && *end <= gap.end_ns;
}

void PhaseInference::decide(Phase rest, Phase last) {
  bool leads_to_nodes = false;
  bool is_last = true;
  for (std::size_t index = runs_.size(); index-- > decided_runs_;) {
    Run& run = runs_[index];
    is_last = is_last && run.clue == Clue::none;
    leads_to_nodes = leads_to_nodes || run.clue == Clue::makes_nodes;
    if (run.clue == Clue::updates) {
      run.phase = Phase::optimizer;
    } else if (run.clue != Clue::decided) {
      const Phase by_place = is_last ? last : rest;
      run.phase = leads_to_nodes ? Phase::forward : by_place;
    }
    run.clue = Clue::decided;
    // A long gap is unexplained itself, but any thread may be held up, so it changes no operator.
    is_last = is_last && index > 0 && !run.follows_break &&
              !is_wait({runs_[index - 1].time.end_ns, run.time.start_ns});
  }
  decided_runs_ = runs_.size();
  sequence_ = -1;
}

}  // namespace stepscope::detail
