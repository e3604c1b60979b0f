#pragma once

#include <cstdint>
#include <optional>

#include "accounting/intervals.h"

namespace stepscope::injected {

/// Tells a validation pass from inference that is part of training, such as a teacher's or an
/// actor's. Both run a model with gradients off, but training does so in most steps. It reads no
/// clock.
class ValidationFinder {
 public:
  /// `nodes` is the number of autograd nodes that the thread has made. `has_batch` is true if
  /// training has fetched one, and not used it yet.
  void note_eval_mode(std::int64_t now_ns, std::uint64_t nodes, bool has_batch);
  void note_pass(std::int64_t start_ns) { pass_ns_ = start_ns; }
  void note_fetch() { batches_ += inference_ ? 1 : 0; }
  /// A loader has run out, which is the end of a pass that read it.
  void note_last_fetch(std::int64_t end_ns);
  void begin_no_grad(std::int64_t now_ns, std::uint64_t nodes);
  /// For an operator in that region that models are made of or, failing that, reads a parameter.
  void note_inference(bool is_of_model);
  /// True if a model ran in it.
  bool end_no_grad(std::int64_t now_ns, std::uint64_t nodes);
  void note_turn(std::int64_t end_ns);
  /// Inference came before the first backward pass, so it may come before the second too.
  void expect_inference() { expects_inference_ = true; }
  /// Until a step has been cut.
  void guess_step_time(std::int64_t time_ns) { step_ns_ = time_ns; }
  void note_step(std::int64_t time_ns, std::int64_t turns) {
    step_ns_ = time_ns;
    turns_in_step_ = turns;
  }

  [[nodiscard]] bool is_in_eval_mode() const { return eval_ns_.has_value(); }
  /// A loader has begun a pass in eval mode.
  [[nodiscard]] bool is_in_test_pass() const { return eval_ns_ && pass_ns_ >= eval_ns_; }
  /// Whether the model has run with gradients on since the inference's last no-grad region.
  [[nodiscard]] bool has_trained(std::uint64_t nodes) const {
    return inference_ && nodes - nodes_ > kNodesOfACast && !is_in_test_pass();
  }
  /// Where the validation pass began that is under way, if one is.
  [[nodiscard]] std::optional<std::int64_t> find_start(std::int64_t now_ns) const;
  /// The same for a pass that ends now, and that ran in eval mode with gradients on.
  [[nodiscard]] std::optional<std::int64_t> find_start_with_gradients(std::int64_t now_ns,
                                                                      std::uint64_t nodes) const;
  /// For when the program does something else. Returns where the inference ended.
  std::int64_t end_inference(std::int64_t now_ns, bool was_validation);

 private:
  /// Autocast switches gradients on for each weight that it casts, even inside a no-grad region.
  static constexpr std::uint64_t kNodesOfACast = 1;

  [[nodiscard]] bool is_long(std::int64_t time_ns) const;
  [[nodiscard]] std::int64_t earliest_sign(std::int64_t start_ns) const;

  // Since the last backward pass, update, save or switch to training mode.
  std::optional<std::int64_t> eval_ns_;
  std::uint64_t nodes_at_eval_ = 0;
  bool has_batch_ = false;
  std::optional<std::int64_t> pass_ns_;
  std::optional<detail::Interval> inference_;  ///< From its first no-grad region to its last.
  bool is_of_model_ = false;
  std::int64_t batches_ = 0;  ///< Regions and fetches in it.

  // Of the open no-grad region.
  std::int64_t region_ns_ = 0;
  bool region_has_model_ = false;
  bool follows_cast_ = false;  ///< So it goes on with the batch of the region before it.
  std::uint64_t nodes_ = 0;    ///< At the end of that region.

  std::int64_t turns_ = 0;
  std::int64_t turn_end_ns_ = 0;
  std::int64_t step_ns_ = 0;
  std::int64_t turns_in_step_ = 0;  ///< 0 until a step has been cut.
  bool expects_inference_ = false;
  std::optional<std::int64_t> own_turn_;  ///< When training last had inference in it.
  std::int64_t own_ns_ = 0;
  std::int64_t pass_turn_ = 0;  ///< When the last pass outside eval mode was.
  std::int64_t passes_in_a_row_ = 0;
};

}  // namespace stepscope::injected
