// The part of a `StepFinder` for what a loop does outside autograd: it validates, or it updates its
// parameters by hand.

#include <utility>

#include "capture/injected/step_finder.h"
#include "model/roles.h"

namespace stepscope::injected {

using detail::Interval;
using detail::kStillOpen;
using detail::RangeKind;

bool StepFinder::begin_no_grad(const Sighting& sighting) {
  const std::int64_t now_ns = sighting.time.start_ns;
  if (validation_.has_trained(sighting.nodes)) {
    end_inference(now_ns, std::nullopt);
  }
  no_grad_ns_ = now_ns;
  validation_.begin_no_grad(now_ns, sighting.nodes);
  return !has_marker_ && (has_updated_ || iterations_.open_turn());
}

void StepFinder::end_no_grad(const Sighting& sighting) {
  const std::int64_t now_ns = sighting.time.end_ns;
  const std::optional<std::int64_t> start_ns = std::exchange(no_grad_ns_, {});
  const std::optional<OptimizerId> parameter = std::exchange(written_, {});
  look_for_validation(now_ns);
  if (validation_.end_no_grad(now_ns, sighting.nodes) && validation_ns_) {
    iterations_.forget_fetches();
    pause_until(now_ns);
  }
  if (parameter && start_ns) {
    end_update({.time = {*start_ns, now_ns}, .optimizer = *parameter}, true);
  }
}

void StepFinder::note_inference(bool is_of_model, std::int64_t now_ns) {
  validation_.note_inference(is_of_model);
  look_for_validation(now_ns);
}

bool StepFinder::note_write(OptimizerId parameter) {
  written_ = is_update_of(parameter) ? std::optional(parameter) : std::nullopt;
  return written_.has_value();
}

void StepFinder::end_data_write(OptimizerId parameter, Interval time) {
  constexpr std::int64_t kLongestGapNs = 1'000'000;
  if (!is_update_of(parameter)) {
    return;
  }
  // What lies between two writes works out the second.
  if (!iterations_.open_turn() && time.start_ns - last_write_ns_ < kLongestGapNs) {
    time.start_ns = last_write_ns_;
  }
  last_write_ns_ = time.end_ns;
  end_update({.time = time, .optimizer = parameter}, true);
}

/// A model's output may be a gradient, as a force is, and a test set may be attacked.
bool StepFinder::is_part_of_evaluation(Sign sign) const {
  const bool uses_gradients = sign == Sign::backward || sign == Sign::zero_grad;
  return has_updated_ &&
         (sign == Sign::gradients ? validation_.is_in_eval_mode()
                                  : uses_gradients && validation_.is_in_test_pass());
}

/// A loop may update each parameter by itself.
bool StepFinder::is_update_of(OptimizerId parameter) const {
  const std::vector<Turn>& turns = iterations_.turns();
  return !has_optimizer_ && (iterations_.open_turn() ||
                             (!turns.empty() && !turns.back().optimizers.contains(parameter)));
}

void StepFinder::look_for_validation(std::int64_t now_ns) {
  if (const auto start_ns = validation_ns_ ? std::nullopt : validation_.find_start(now_ns)) {
    begin_validation(*start_ns, now_ns);
  }
}

void StepFinder::begin_validation(std::int64_t start_ns, std::int64_t now_ns) {
  end_cpp_fetch(now_ns);
  cut_steps_if_whole(start_ns);  // Otherwise the pass is in the middle of a step.
  validation_ns_ = start_ns;
  const bool is_logged_from_now = session_->open_period_for_pass(now_ns, cutter_.thread());
  validation_span_ = cutter_.add_span(RangeKind::validation, detail::kValidationName,
                                      {is_logged_from_now ? now_ns : start_ns, kStillOpen});
  watch_->set_validating(true, start_ns);
  session_->set_validating(true, now_ns);
}

/// `nodes` is for a sign at which a pass with gradients on may end.
void StepFinder::end_inference(std::int64_t now_ns, std::optional<std::uint64_t> nodes) {
  look_for_validation(now_ns);
  if (nodes && !validation_ns_ && !has_marker_) {
    if (const auto start_ns = validation_.find_start_with_gradients(now_ns, *nodes)) {
      begin_validation(*start_ns, now_ns);
    }
  }
  const std::int64_t end_ns = validation_.end_inference(now_ns, validation_ns_.has_value());
  if (const std::optional<std::int64_t> start_ns = std::exchange(validation_ns_, {})) {
    end_cpp_fetch(now_ns);
    if (const detail::LoggedRange span = std::exchange(validation_span_, {})) {
      span.end(end_ns);
    }
    cutter_.set_aside(RangeKind::validation, {*start_ns, end_ns});
    watch_->set_validating(false, end_ns);
    session_->set_validating(false, now_ns);
    session_->close_period_of_pass(now_ns, cutter_.thread());
    if (resume_ns_ < end_ns) {
      pause_until(end_ns);
    }
  }
}

}  // namespace stepscope::injected
