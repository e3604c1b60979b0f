#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/injected/fetch_log.h"
#include "capture/injected/iterations.h"
#include "capture/injected/logged_calls.h"
#include "capture/injected/loop_watch.h"
#include "capture/session/session.h"

namespace stepscope::injected {

/// Decides where each iteration began and ended, and cuts a session's time into set-up, steps, what
/// lies between them, and teardown.
///
/// A loop shows little but its backward passes and updates. What an iteration runs before those,
/// and after, is learnt from the operators round the first two.
class StepCutter {
 public:
  /// With a `marker`, each turn is one call of it.
  StepCutter(detail::Session& session, LoopWatch& watch, std::string marker, bool has_budget);

  void set_thread(std::shared_ptr<detail::ThreadLog> thread) { thread_ = std::move(thread); }
  /// Null until one is set, and if another profiler has taken over.
  [[nodiscard]] const std::shared_ptr<detail::ThreadLog>& thread() const { return thread_; }
  FetchLog& fetches() { return fetches_; }
  /// For a backward pass or an optimizer's call that has ended.
  void time_call(std::int64_t detail::TimedCalls::* part, detail::Interval time);
  [[nodiscard]] std::int64_t steps() const { return steps_; }

  /// The budget chooses the steps to record, so most have no operators to show where they end.
  [[nodiscard]] bool is_under_budget() const {
    return has_budget_ && steps_ >= detail::kDetailedSteps;
  }
  /// Puts a span that has ended, or is `kStillOpen`, among the thread's ranges.
  detail::LoggedRange add_span(detail::RangeKind kind, std::string_view name,
                               detail::Interval time);
  /// For a validation pass or a checkpoint, whose time is neither a step's nor unexplained.
  void set_aside(detail::RangeKind kind, detail::Interval time);

  /// The step that is under way began no earlier than this.
  void resume_at(std::int64_t time_ns);
  /// For a step with more operators than the logs hold, whose start must be placed before
  /// `until_ns` is cut. `turn` has what is known of its first turn so far, and `is_fetching` is
  /// true if one fetch has lasted since before then.
  void begin_long_step(const Turn& turn, bool is_fetching, std::int64_t until_ns);
  /// Ends a step of the first `count` turns, and returns its time. `is_prompt` is as in
  /// `FoundStep`.
  std::int64_t cut_step(Iterations& iterations, std::size_t count, std::int64_t now_ns,
                        bool is_prompt);
  /// All since the last step is teardown.
  void cut_teardown(std::int64_t now_ns);

 private:
  struct Aside {
    detail::RangeKind kind;
    detail::Interval time;
  };
  struct TimedCall {
    std::int64_t detail::TimedCalls::* part;
    detail::Interval time;
  };
  struct AsideTimes {
    std::int64_t validation_ns = 0;
    std::int64_t checkpoints_ns = 0;
  };

  void cut_setup(const Turn& first, const Turn& last, const Turn* next);
  /// The calls in `window`, which ends at `turn`'s backward pass, that came before its model's.
  LoggedCalls calls_before_model(const Turn& turn, detail::Interval window, std::int64_t& model_ns);
  AsideTimes take_asides(std::int64_t until_ns);
  detail::TimedCalls take_calls(detail::Interval step, const StepFigures& figures);
  void describe(const std::vector<Turn>& turns);

  detail::Session* session_;
  LoopWatch* watch_;
  std::string marker_;
  bool has_budget_;
  std::shared_ptr<detail::ThreadLog> thread_;
  std::int64_t steps_ = 0;
  std::int64_t start_ns_ = detail::Clock::calibrated().now();  ///< Of the open period.
  bool has_guessed_start_ = false;  ///< `start_ns_` is that of a first step that was too long.
  LoggedCalls tail_;                ///< What an iteration runs after its last update.
  std::vector<Aside> asides_;
  FetchLog fetches_;
  std::vector<TimedCall> calls_;               ///< Of steps that have not been cut yet.
  std::map<std::string, std::int64_t> rules_;  ///< How many of the first steps each describes.
};

}  // namespace stepscope::injected
