#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "capture/injected/sign.h"
#include "capture/injected/step_cutter.h"
#include "capture/injected/validation_finder.h"

namespace stepscope::injected {

/// A sign, as the thread that gave it saw it.
struct Sighting {
  Sign sign = Sign::update;
  detail::Interval time{};  ///< It has no length at a sign's start, and for an instant.
  OptimizerId optimizer = 0;
  std::uint64_t nodes = 0;  ///< How many autograd nodes the thread has made.
  bool has_failed = false;  ///< It threw, as a fetch does when the loader has run out.
};

/// Follows the signs of a training loop, and finds its steps, validation passes and checkpoints,
/// and the phases that C++ has no ranges for. Calls must not overlap.
class StepFinder {
 public:
  /// With a `marker`, only that ends steps.
  StepFinder(detail::Session& session, LoopWatch& watch, const std::string& marker,
             bool has_budget);

  /// Whether the calling thread's sign is the loop's. That may make it the loop's thread.
  bool follows(const Sighting& sighting, bool is_end);
  /// Only for a lasting sign, and only for the outermost of its kind.
  void begin(const Sighting& sighting);
  void end(const Sighting& sighting);
  void note(const Sighting& sighting);
  /// For the fetch that has just ended.
  void count_batch(std::int64_t samples, std::int64_t tokens) {
    cutter_.fetches().count(samples, tokens);
  }
  void begin_first_marker(std::int64_t now_ns);
  void end_marker(detail::Interval time);

  /// True if it needs to hear of the operators in this region.
  bool begin_no_grad(const Sighting& sighting);
  void end_no_grad(const Sighting& sighting);
  /// As in `ValidationFinder`.
  void note_inference(bool is_of_model, std::int64_t now_ns);
  /// For an operator that writes to a tensor that needs gradients. True if that was an update.
  bool note_write(OptimizerId parameter);
  /// For one that writes to what may be a parameter's `.data`, which needs no region round it.
  void end_data_write(OptimizerId parameter, detail::Interval time);
  /// Not beside an optimizer, since clipping writes to the gradients' `.data`.
  [[nodiscard]] bool seeks_data_writes() const {
    return !has_optimizer_ && optimizer_made_ns_ == 0 && !has_marker_;
  }

  /// Call it after each sign: it tells the watchdog whether the loop is in a step.
  void tell_watch(std::int64_t now_ns);
  /// For a loop that has gone quiet, or is in a long validation pass.
  void tick(std::int64_t now_ns);
  /// No boundary can be put before this time from now on, so it ends a step that may be over, and
  /// begins one that may be under way.
  void prepare_for_cut(std::int64_t until_ns);
  /// For a program that is about to end. It may go on all the same.
  void settle(std::int64_t now_ns);
  [[nodiscard]] bool has_steps() const { return cutter_.steps() > 0; }

 private:
  [[nodiscard]] bool is_part_of_evaluation(Sign sign) const;
  [[nodiscard]] bool is_update_of(OptimizerId parameter) const;
  void note_new_optimizer(const Sighting& sighting);
  void begin_pass(std::int64_t now_ns);
  void begin_fetch(std::int64_t start_ns);
  void end_cpp_fetch(std::int64_t now_ns);
  void begin_backward(const Sighting& sighting);
  void end_update(const Sighting& sighting, bool is_phase);
  void end_turn(std::int64_t now_ns);
  void end_save(detail::Interval time);

  void look_for_validation(std::int64_t now_ns);
  void begin_validation(std::int64_t start_ns, std::int64_t now_ns);
  void end_inference(std::int64_t now_ns, std::optional<std::uint64_t> nodes);
  void forget_warm_up();
  void pause_until(std::int64_t time_ns);
  void cut_steps_if_whole(std::int64_t now_ns);
  void cut_steps(bool is_final, std::int64_t now_ns);
  void cut_step(std::size_t turns, std::int64_t now_ns, bool is_prompt);

  detail::Session* session_;
  LoopWatch* watch_;
  bool has_marker_;
  bool marks_optimizer_;  ///< Python's optimizers have ranges, which say more.
  StepCutter cutter_;
  Iterations iterations_;
  ValidationFinder validation_;

  std::int64_t thread_ = 0;
  std::int64_t updates_elsewhere_ = 0;  ///< Since the last one on the loop's thread.
  std::uint64_t nodes_ = 0;             ///< At the thread's last sign.
  std::int64_t last_sign_ns_ = 0;
  std::int64_t step_ns_ = 0;
  bool has_updated_ = false;
  bool has_optimizer_ = false;  ///< Then nothing else that writes to parameters is an update.
  bool is_warm_up_if_fetches_ = false;  ///< The open turn's gradients have been thrown away.
  bool is_in_backward_ = false;
  bool has_updated_in_backward_ = false;
  detail::Interval last_backward_{};
  std::uint64_t nodes_at_turn_ = 0;
  bool has_new_optimizer_ = false;  ///< Made just before the last turn.
  std::int64_t saves_ = 0;          ///< That have begun and not ended.

  // After anything that is no training, the next step begins with the first sign of training.
  std::int64_t resume_ns_ = 0;
  std::int64_t optimizer_made_ns_ = 0;
  bool seeks_resume_ = true;
  std::optional<std::int64_t> pass_ready_ns_;

  std::optional<std::int64_t> fetch_ns_;      ///< The start of one of Python's that is under way.
  std::optional<std::int64_t> cpp_fetch_ns_;  ///< The start of one whose end is not known yet.
  std::optional<std::int64_t> no_grad_ns_;
  std::optional<OptimizerId> written_;
  std::int64_t last_write_ns_ = 0;
  std::optional<std::int64_t> first_marker_ns_;
  std::optional<std::int64_t> validation_ns_;  ///< The start of the pass that is under way.
  detail::LoggedRange validation_span_;
};

}  // namespace stepscope::injected
