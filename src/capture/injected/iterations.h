#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "accounting/intervals.h"

namespace stepscope::injected {

using OptimizerId = std::uintptr_t;

/// Some backward passes, and the updates that follow them.
struct Turn {
  std::int64_t resume_ns = 0;    ///< Nothing before this can be part of its step.
  std::int64_t backward_ns = 0;  ///< The start of its first backward pass, or else of its update.
  std::int64_t end_ns = 0;
  std::set<OptimizerId> optimizers{};
  std::int64_t backward_passes = 0;
  bool follows_fetch = false;
  bool follows_new_optimizer = false;
  /// When the same pass over a loader was next asked for a batch.
  std::optional<std::int64_t> next_fetch_ns{};
};

/// Groups a loop's turns into iterations. It reads no clock.
///
/// An iteration is over when one of its optimizers has another turn, or one that was made since.
/// Where batches come from a loader, there must be a fetch in between.
class Iterations {
 public:
  void note_fetch(std::int64_t start_ns);
  void note_pass() { is_in_new_pass_ = true; }
  void note_new_optimizer() { has_new_optimizer_ = true; }
  /// The fetches so far were not for a step.
  void forget_fetches() { has_fetched_ = false; }
  void forget_backward() { open_.reset(); }
  void note_backward(std::int64_t start_ns, std::int64_t resume_ns);
  /// True if that began a turn.
  bool note_update(OptimizerId optimizer, detail::Interval time, std::int64_t resume_ns);
  /// For updates that ran inside a backward pass, which has ended now.
  void extend_turn(std::int64_t end_ns);

  /// Those that are in no iteration yet.
  [[nodiscard]] const std::vector<Turn>& turns() const { return turns_; }
  /// The turn that has begun with a backward pass, and has had no update yet.
  [[nodiscard]] const std::optional<Turn>& open_turn() const { return open_; }
  /// The first of those that are in no iteration, or else the one that is to come.
  [[nodiscard]] Turn first_turn(std::int64_t resume_ns) const;
  /// A batch has come that no turn has used yet.
  [[nodiscard]] bool has_fetched() const { return has_fetched_; }
  [[nodiscard]] bool knows(OptimizerId optimizer) const;

  /// How many of the turns are the next iteration. 0 if that is not known yet, which is never the
  /// case if there are turns and `is_final` says that no more will join them.
  [[nodiscard]] std::size_t next_size(bool is_final) const;
  /// The turns have every optimizer that the iteration before them had.
  [[nodiscard]] bool seem_whole() const;
  /// And so many iterations in a row have had just those, that no other is likely to follow.
  [[nodiscard]] bool are_surely_whole() const;
  std::vector<Turn> take(std::size_t count);

 private:
  [[nodiscard]] Turn begin_turn(std::int64_t start_ns, std::int64_t resume_ns);

  std::vector<Turn> turns_;
  std::optional<Turn> open_;
  bool has_fetched_ = false;
  bool is_in_new_pass_ = false;
  bool has_new_optimizer_ = false;

  // Of the last iteration.
  std::set<OptimizerId> last_optimizers_;
  std::size_t last_size_ = 0;
  std::int64_t repeats_ = 0;
};

}  // namespace stepscope::injected
