#include "capture/injected/iterations.h"

#include <algorithm>
#include <utility>

namespace stepscope::injected {
namespace {

/// More updates than this on one batch are steps of their own, as in PPO.
constexpr std::size_t kMostTurns = 16;

bool share_any(const std::set<OptimizerId>& left, const std::set<OptimizerId>& right) {
  return std::ranges::any_of(left, [&](OptimizerId each) { return right.contains(each); });
}

}  // namespace

void Iterations::note_fetch(std::int64_t start_ns) {
  if (!std::exchange(has_fetched_, true) && !turns_.empty() && !open_ && !is_in_new_pass_) {
    turns_.back().next_fetch_ns = std::max(start_ns, turns_.back().end_ns);
  }
}

void Iterations::note_backward(std::int64_t start_ns, std::int64_t resume_ns) {
  if (!open_) {
    open_ = begin_turn(start_ns, resume_ns);
  }
  ++open_->backward_passes;
}

bool Iterations::note_update(OptimizerId optimizer, detail::Interval time, std::int64_t resume_ns) {
  const bool begins_turn = open_ || turns_.empty() || turns_.back().optimizers.contains(optimizer);
  if (begins_turn) {
    turns_.push_back(open_ ? *std::move(open_) : begin_turn(time.start_ns, resume_ns));
    open_.reset();
    turns_.back().follows_new_optimizer = std::exchange(has_new_optimizer_, false);
    // A loop may fetch between its backward pass and its update, as to accumulate gradients.
    turns_.back().follows_fetch = std::exchange(has_fetched_, false) || turns_.back().follows_fetch;
  }
  turns_.back().optimizers.insert(optimizer);
  extend_turn(time.end_ns);
  return begins_turn;
}

void Iterations::extend_turn(std::int64_t end_ns) {
  turns_.back().end_ns = end_ns;
  turns_.back().next_fetch_ns.reset();
  is_in_new_pass_ = false;
}

Turn Iterations::first_turn(std::int64_t resume_ns) const {
  return turns_.empty()
             ? open_.value_or(Turn{.resume_ns = resume_ns, .follows_fetch = has_fetched_})
             : turns_.front();
}

bool Iterations::knows(OptimizerId optimizer) const {
  return last_optimizers_.contains(optimizer) || std::ranges::any_of(turns_, [&](const Turn& turn) {
           return turn.optimizers.contains(optimizer);
         });
}

std::size_t Iterations::next_size(bool is_final) const {
  if (turns_.empty()) {
    return 0;
  }
  const bool needs_fetch = turns_.front().follows_fetch && turns_.size() <= kMostTurns &&
                           (!is_final || turns_.size() <= last_size_);
  std::size_t last_fetched = 0;
  for (std::size_t later = 1; later < turns_.size(); ++later) {
    const std::set<OptimizerId>& repeated = turns_[later].optimizers;
    last_fetched = turns_[later].follows_fetch || !needs_fetch ? later : last_fetched;
    if (turns_[later].follows_new_optimizer && last_fetched == later) {
      return later;
    }
    for (std::size_t earlier = 0; earlier < last_fetched; ++earlier) {
      if (share_any(repeated, turns_[earlier].optimizers)) {
        // An optimizer that is new, and has two turns in a row, has taken over from those before.
        return earlier > 0 && !share_any(repeated, last_optimizers_) ? earlier : last_fetched;
      }
    }
  }
  if (turns_.size() > kMostTurns) {
    return 1;  // Each has optimizers of its own.
  }
  return is_final ? turns_.size() : 0;
}

bool Iterations::seem_whole() const {
  std::size_t optimizers = 0;  // There may be one for each parameter, so they are counted first.
  for (const Turn& turn : turns_) {
    optimizers += turn.optimizers.size();
  }
  return last_size_ > 0 && !turns_.empty() && optimizers >= last_optimizers_.size() &&
         std::ranges::all_of(last_optimizers_, [&](OptimizerId optimizer) {
           return std::ranges::any_of(
               turns_, [&](const Turn& turn) { return turn.optimizers.contains(optimizer); });
         });
}

bool Iterations::are_surely_whole() const {
  constexpr std::int64_t kRepeatsToTrust = 8;
  return repeats_ >= kRepeatsToTrust && seem_whole();
}

std::vector<Turn> Iterations::take(std::size_t count) {
  const auto end = turns_.begin() + static_cast<std::ptrdiff_t>(count);
  std::vector<Turn> taken(std::make_move_iterator(turns_.begin()), std::make_move_iterator(end));
  turns_.erase(turns_.begin(), end);
  std::set<OptimizerId> optimizers;
  for (const Turn& turn : taken) {
    optimizers.insert(turn.optimizers.begin(), turn.optimizers.end());
  }
  repeats_ = optimizers == last_optimizers_ ? repeats_ + 1 : 0;
  last_optimizers_ = std::move(optimizers);
  last_size_ = count;
  return taken;
}

Turn Iterations::begin_turn(std::int64_t start_ns, std::int64_t resume_ns) {
  return {.resume_ns = resume_ns,
          .backward_ns = start_ns,
          .follows_fetch = std::exchange(has_fetched_, false)};
}

}  // namespace stepscope::injected
