#pragma once

#include <stepscope/loop.h>

#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "loop/hook_list.h"
#include "loop/metrics.h"
#include "loop/step_ledger.h"

namespace stepscope::detail {

/// The state behind a `Loop`. Guards share it, so one that outlives its loop is harmless.
class Run : public std::enable_shared_from_this<Run> {
 public:
  explicit Run(LoopOptions options);

  void add(std::shared_ptr<Hook> hook, HookOptions options);

  /// A framework may train on after a stop request.
  Guard begin_epoch(EpochLength length, bool obeys_stop);
  Guard begin_step();
  /// Fetches and, if there was a batch, begins a step in `step`.
  bool begin_fetched_step(const std::function<bool()>& fetch, Guard& step);
  Guard begin_fetch();
  /// Returns the step that follows, or an empty guard if there was no batch.
  Guard end_fetch(Guard& fetch, bool has_batch);
  Guard begin_phase(std::string_view name);
  Guard begin_validation();
  /// Does nothing if the frame has ended already.
  void end(std::uint64_t frame_id, bool unwinding) noexcept;
  /// Leaves any hook's exception for `rethrow_hook_error`.
  void finish() noexcept;

  /// Says that the open step has run to its end, and any exception in it was handled.
  void complete_step() noexcept;
  /// Says that the open epoch has no more batches.
  void complete_epoch() noexcept;
  /// The open pass or else the open epoch, or 0.
  [[nodiscard]] std::uint64_t iterated_frame() const;
  /// The `for` over that pass or epoch has been left. Does nothing if the frame has ended already.
  void leave_iteration(std::uint64_t frame_id, bool unwinding) noexcept;

  /// Whether the run was resumed without saying where in its epoch, and has not yet trained.
  [[nodiscard]] bool lacks_first_batch() const { return lacks_first_batch_ && !stepped_; }
  void resume_at(std::int64_t epoch, std::int64_t batches_done);

  void report_exception(std::exception_ptr exception) noexcept;
  void report_interruption() noexcept { interrupted_ = true; }
  /// Training goes on, so the last exception was handled.
  void recover() noexcept;
  void rethrow_hook_error();

  [[nodiscard]] bool inside_hook() const { return hooks_.running_name() != nullptr; }
  [[nodiscard]] bool finished() const { return finished_; }
  [[nodiscard]] Context& context() { return context_; }

 private:
  friend class stepscope::Context;

  enum class Kind : std::uint8_t { run, epoch, fetch, step, phase, validation };

  /// Something that has begun and not yet ended.
  struct Frame {
    Kind kind = Kind::run;
    std::uint64_t id = 0;
    Audience audience = Audience::all;
    StepLedger::Nanoseconds began{};
    std::string name;
    bool ending = false;
    /// For a step. Unset if nothing has said how it ended, as when `finish` finds it open.
    std::optional<StepOutcome> outcome{};
  };

  /// Checks that `call` may be made now, and begins the run if it is the first.
  void enter(std::string_view call);
  void refuse_inside(Kind kind, std::string_view message) const;
  void prepare_step();
  Guard open_step();
  Guard open(Kind kind, Audience audience, std::string_view name = {});
  std::uint64_t push(Kind kind, Audience audience, std::string_view name = {});
  void close(std::uint64_t frame_id) noexcept;
  void set_outcome_of_step(StepOutcome outcome) noexcept;
  void announce_exception() noexcept;
  void resume_charging() noexcept;

  /// Empty in a pass, and until a step is ending.
  [[nodiscard]] std::map<std::string, double> metrics_of_sources() const;

  [[nodiscard]] const Frame* innermost(Kind kind) const;
  /// The innermost fetch, phase or validation pass.
  [[nodiscard]] const Frame* innermost_part() const;

  Context context_{*this};
  StepLedger ledger_;
  HookList hooks_{context_, ledger_};
  std::vector<Frame> frames_;
  std::uint64_t last_frame_id_ = 0;

  std::int64_t step_;
  std::int64_t epoch_;
  /// `LoopPosition`'s epoch and batches. They lag `epoch_` after an epoch that ended early.
  std::int64_t resume_epoch_;
  std::int64_t batches_done_;
  bool lacks_first_batch_;
  bool has_inherited_id_;
  std::string training_id_;
  HookState hook_state_;
  std::vector<std::function<void()>> hook_state_listeners_;
  EpochLength epoch_length_;
  std::int64_t passes_ = 0;
  Metrics step_metrics_;
  Metrics pass_metrics_;
  std::vector<Count> step_counts_;
  std::vector<Count> waiting_counts_;  ///< For the next step.
  std::vector<Count> pass_counts_;
  std::vector<std::function<std::map<std::string, double>(const Context&)>> metric_sources_;
  Duration checkpoint_time_{};

  std::exception_ptr exception_;
  bool exception_announced_ = false;
  bool interrupted_ = false;
  StepOutcome step_outcome_ = StepOutcome::completed;
  /// What a `catch` block round the whole step is handling, if the step began in one.
  std::exception_ptr handled_at_step_begin_;
  int exceptions_at_creation_ = std::uncaught_exceptions();
  bool has_batch_ = false;
  bool stepped_ = false;
  bool stop_requested_ = false;
  bool finished_ = false;
  StepLedger::Nanoseconds finished_duration_{};
};

}  // namespace stepscope::detail
