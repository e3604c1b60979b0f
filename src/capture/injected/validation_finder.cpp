#include "capture/injected/validation_finder.h"

#include <algorithm>
#include <utility>

namespace stepscope::injected {

void ValidationFinder::note_eval_mode(std::int64_t now_ns, std::uint64_t nodes, bool has_batch) {
  if (!eval_ns_) {
    has_batch_ = has_batch;
    eval_ns_ = now_ns;
    nodes_at_eval_ = nodes;
  }
}

void ValidationFinder::note_last_fetch(std::int64_t end_ns) {
  if (inference_ && batches_ > 2) {
    inference_->end_ns = end_ns;
  }
}

void ValidationFinder::begin_no_grad(std::int64_t now_ns, std::uint64_t nodes) {
  region_ns_ = now_ns;
  follows_cast_ = nodes - nodes_ == kNodesOfACast;
  region_has_model_ = false;
}

void ValidationFinder::note_inference(bool is_of_model) {
  if (is_of_model_ && !is_of_model) {
    return;
  }
  if (!inference_ || (is_of_model && !is_of_model_)) {
    inference_ = {.start_ns = region_ns_, .end_ns = region_ns_};
    batches_ = 0;
  }
  region_has_model_ = true;
  is_of_model_ = is_of_model;
  batches_ += follows_cast_ && batches_ > 0 ? 0 : 1;
}

bool ValidationFinder::end_no_grad(std::int64_t now_ns, std::uint64_t nodes) {
  nodes_ = nodes;
  if (region_has_model_ && inference_) {
    inference_->end_ns = now_ns;
  }
  return std::exchange(region_has_model_, false);
}

void ValidationFinder::note_turn(std::int64_t end_ns) {
  ++turns_;
  turn_end_ns_ = end_ns;
}

std::optional<std::int64_t> ValidationFinder::find_start(std::int64_t now_ns) const {
  constexpr std::int64_t kRecentTurns = 8;
  if (!inference_ || turns_ == 0 || (turns_in_step_ == 0 && expects_inference_ && !pass_ns_)) {
    return std::nullopt;
  }
  const std::int64_t end_ns = region_has_model_ ? now_ns : inference_->end_ns;
  const bool lasts_long = is_long(end_ns - inference_->start_ns);
  bool is_validation = eval_ns_ || turns_in_step_ > 0 || lasts_long;
  if (!is_of_model_) {
    // Averaging weights, or logging their norms, reads parameters too.
    constexpr std::int64_t kShortestNs = 30'000'000;
    is_validation = lasts_long && end_ns - inference_->start_ns > kShortestNs;
  } else if (own_turn_ && turns_ - *own_turn_ <= kRecentTurns) {
    // Time alone will not do, since any step may be held up.
    is_validation = lasts_long && (eval_ns_ || batches_ > 1);
  }
  return is_validation ? std::optional(earliest_sign(inference_->start_ns)) : std::nullopt;
}

std::optional<std::int64_t> ValidationFinder::find_start_with_gradients(std::int64_t now_ns,
                                                                        std::uint64_t nodes) const {
  // Adversarial training attacks each of its batches in eval mode.
  return turns_ > 0 && eval_ns_ && (!has_batch_ || is_in_test_pass()) && nodes != nodes_at_eval_ &&
                 is_long(now_ns - *eval_ns_)
             ? std::optional(earliest_sign(*eval_ns_))
             : std::nullopt;
}

std::int64_t ValidationFinder::end_inference(std::int64_t now_ns, bool was_validation) {
  const std::int64_t end_ns = inference_ && !region_has_model_ ? inference_->end_ns : now_ns;
  if (inference_ && was_validation && !eval_ns_) {
    passes_in_a_row_ =
        turns_ - std::exchange(pass_turn_, turns_) <= turns_in_step_ ? passes_in_a_row_ + 1 : 1;
  }
  // What follows every step, and is not in eval mode, is a new part of training.
  constexpr std::int64_t kMostInARow = 3;
  if (inference_ && std::exchange(is_of_model_, false) &&
      (!was_validation || (!eval_ns_ && passes_in_a_row_ >= kMostInARow))) {
    own_turn_ = turns_;
    own_ns_ = end_ns - inference_->start_ns;
  }
  inference_.reset();
  eval_ns_.reset();
  pass_ns_.reset();
  batches_ = 0;
  region_ns_ = now_ns;
  region_has_model_ = false;
  return end_ns;
}

bool ValidationFinder::is_long(std::int64_t time_ns) const {
  return time_ns > 3 * std::max(step_ns_, own_ns_);
}

std::int64_t ValidationFinder::earliest_sign(std::int64_t start_ns) const {
  return std::max(std::min({start_ns, eval_ns_.value_or(start_ns), pass_ns_.value_or(start_ns)}),
                  turn_end_ns_);
}

}  // namespace stepscope::injected
