#pragma once

#include <stepscope/loop.h>

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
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

  void report_exception(std::exception_ptr exception) noexcept;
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
  };

  /// Checks that `call` may be made now, and begins the run if it is the first.
  void enter(std::string_view call);
  void refuse_inside(Kind kind, std::string_view message) const;
  void prepare_step();
  Guard open_step();
  Guard open(Kind kind, Audience audience, std::string_view name = {});
  std::uint64_t push(Kind kind, Audience audience, std::string_view name = {});
  void close(std::uint64_t frame_id) noexcept;
  void announce_exception() noexcept;
  void resume_charging() noexcept;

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
  EpochLength epoch_length_;
  std::int64_t passes_ = 0;
  Metrics step_metrics_;
  Metrics pass_metrics_;

  std::exception_ptr exception_;
  bool exception_announced_ = false;
  int exceptions_at_creation_ = std::uncaught_exceptions();
  bool has_batch_ = false;
  bool stepped_ = false;
  bool stop_requested_ = false;
  bool finished_ = false;
  StepLedger::Nanoseconds finished_duration_{};
};

}  // namespace stepscope::detail
