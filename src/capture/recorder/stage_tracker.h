#pragma once

#include <cstdint>
#include <vector>

#include "capture/recorder/backward_passes.h"
#include "capture/recorder/range_stack.h"
#include "capture/recorder/thread_results.h"

namespace stepscope::detail {

struct Stretch {
  Activity activity = Activity::none;
  std::uint32_t round = 0;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  HeldKey span{};  ///< If it was marked, and not inferred.
};

/// Infers the phases of one thread's outermost operators, and logs the time that each took.
///
/// On the loop's thread, a step is in forward until the autograd engine has run. What comes after
/// that is undecided: forward again if more backward follows, the optimizer if it leads up to an
/// update, and otherwise nothing.
class StageTracker {
 public:
  StageTracker(ThreadResults& results, BackwardPasses& passes)
      : results_(&results), passes_(&passes) {}

  /// For a range whose place is not settled. In a `marked` span, there is nothing to infer.
  void classify(OpenRange& range, Role role, bool updates_parameter, bool marked) {
    Place& place = range.place;
    place.stage = Stage::none;
    place.undecided = false;
    place.settled = passes_stage_on(role);
    if (role > Role::aten) {
      classify_by_name(range, role, marked);
    } else if (leads_ && range.kind == RangeKind::op) {
      catch_up();
      if (updates_parameter) {
        note_update();
      }
      if (!marked) {
        classify_operator(range, updates_parameter);
      }
    }
    range.round = round_;
  }

  /// Whether an operator that begins now may be the optimizer's.
  [[nodiscard]] bool is_past_forward() const { return past_forward_ || passes_->is_open(); }

  /// After a range that has an activity has been counted.
  void log(const OpenRange& range, std::int64_t end_ns) {
    if (!runs_.empty() && runs_.back().activity == range.activity && runs_.back().round == round_ &&
        range.place.settled && !is_full()) [[likely]] {
      runs_.back().end_ns = end_ns;
    } else {
      log_apart(range, end_ns);
    }
    if (range.activity == Activity::undecided_with_gradients) {
      results_->undecided().start_tail();
    }
  }

  /// Makes this the loop's thread, at the start of a step.
  void lead();
  /// Decides what is undecided, as at the end of a step.
  void stop_leading();
  /// Empties the log into `stretches`. False if it had grown too long to keep.
  bool move_to(std::vector<Stretch>& stretches);

 private:
  void classify_operator(OpenRange& range, bool updates_parameter) const {
    if (updates_parameter) {
      range.place.stage = Stage::optimizer;
      range.activity = Activity::update;
    } else if (past_forward_) {
      range.place.undecided = true;
      range.activity =
          range.sequence < 0 ? Activity::undecided : Activity::undecided_with_gradients;
    } else {
      range.place.stage = Stage::forward;
      range.activity = Activity::forward;
    }
  }

  void catch_up() {
    if (passes_->is_open()) [[unlikely]] {
      leave_backward();
    }
  }

  [[nodiscard]] bool is_full() const { return results_->undecided().is_full(); }
  void classify_by_name(OpenRange& range, Role role, bool marked);
  void leave_backward();
  void note_update();
  /// The tail is what has run without gradients since the last operator that had them.
  void decide(Stage before_tail, Stage tail);
  void log_apart(const OpenRange& range, std::int64_t end_ns);
  void append(std::vector<Stretch>& log, const Stretch& stretch);

  ThreadResults* results_;
  BackwardPasses* passes_;
  std::uint32_t pass_ = 0;  ///< The last in which this thread ran a node.
  bool leads_ = false;
  bool past_forward_ = false;
  bool is_whole_ = true;
  /// Changes where backward or a fetch begins or ends. No run bridges that.
  std::uint32_t round_ = 0;
  std::vector<Stretch> runs_;  ///< Operators, with the gaps between those of one activity.
  std::size_t decided_runs_ = 0;
  std::vector<Stretch> ranges_;
};

}  // namespace stepscope::detail
