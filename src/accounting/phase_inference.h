#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "accounting/batch.h"
#include "model/roles.h"

namespace stepscope::detail {

/// Where two claims to an instant overlap, the later one here has it.
enum class Precedence : std::uint8_t {
  remainder,
  backward_call,
  collective,
  optimizer_range,
  forward,
  collective_call,
  optimizer,
  backward,
  data_wait,
  marked,
  compilation,
  validation,
};

/// Evidence that a stretch of time was spent in a phase.
struct PhaseClaim {
  Interval time{};
  Precedence precedence = Precedence::remainder;
  Phase phase = Phase::none;
  const Key* span = nullptr;  ///< If the program marked it.
};

/// Infers the phases that a program does not mark, from the order of its outermost operators.
///
/// A step may be in forward until the autograd engine runs. What the loop's thread does after that
/// is decided by what follows it: it may be forward if it makes autograd nodes or more backward
/// follows, is the optimizer's if it leads up to an update, and is otherwise in no phase. Each
/// forward pass begins only at an operator that shows a model at work.
class PhaseInference {
 public:
  struct Input {
    const ThreadRecords* loop_thread;
    Interval time;
    bool starts_step;
    bool ends_step;
    std::span<const Interval> backward_elsewhere;   ///< On other threads, in order of start.
    std::span<const std::int64_t> collective_ends;  ///< In order.
  };

  void add(const Input& input, std::vector<PhaseClaim>& claims);

 private:
  /// What an operator after backward shows of itself.
  enum class Clue : std::uint8_t { decided, none, has_gradients, makes_nodes, updates };

  /// Operators that follow one another, with the gaps between them.
  struct Run {
    Interval time{};
    Phase phase = Phase::none;
    Clue clue = Clue::decided;
    bool joins_previous = false;  ///< If they come to have one phase, so has the gap between them.
    bool follows_break = false;   ///< It is the first after backward, a fetch or an optimizer.
    std::int64_t model_ns = kStillOpen;  ///< The start of its first operator of a model.
  };

  void add_range(const EventRecord& range);
  void add_operator(const EventRecord& range, bool is_marked);
  void look_for_model(const EventRecord& range);
  void credit_node_to_model();
  void trim_forward();
  void add_backward(Interval time);
  void catch_up(std::int64_t time_ns);
  void end_optimizer();
  /// `model` is the root of the operator's layer, if it has one.
  void append(Interval time, Phase phase, Clue clue, std::string_view model = {});
  [[nodiscard]] bool is_wait(Interval gap) const;
  /// Gives `last` to the final runs that show nothing, and `rest` to others that show too little.
  void decide(Phase rest, Phase last);

  // These last from one batch of a step to the next.
  bool is_past_forward_ = false;
  bool optimizer_ran_backward_ = false;
  bool has_model_begun_ = false;

  // These are valid during `add`.
  Input input_{};
  std::vector<PhaseClaim>* claims_ = nullptr;
  std::vector<Run> runs_;
  std::size_t decided_runs_ = 0;
  std::int64_t inside_until_ns_ = 0;  ///< The end of the last range that passes its phase on.
  std::int64_t marked_until_ns_ = 0;
  std::int64_t sequence_ = -1;
  /// The last operator that ran with gradients on. The next one shows whether it made a node.
  const EventRecord* with_gradients_ = nullptr;
  std::size_t its_run_ = 0;
  std::string_view last_model_;
  std::optional<Interval> optimizer_;
  bool is_in_backward_ = false;
  bool may_join_ = false;  ///< False after backward, a fetch or an optimizer has begun or ended.
};

}  // namespace stepscope::detail
