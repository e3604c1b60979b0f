#pragma once

#include <stepscope/profiling_options.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "accounting/step_timer.h"
#include "capture/budget/overhead_meter.h"
#include "capture/compiler/compile_recorder.h"
#include "capture/cupti/nvtx_marks.h"
#include "capture/job/rank.h"
#include "capture/session/cycle_tracker.h"
#include "capture/session/figure_cache.h"
#include "capture/session/publisher.h"
#include "capture/session/session_samples.h"
#include "capture/session/sources.h"
#include "capture/session/step_plan.h"

namespace stepscope::detail {

struct SnapshotOptions {
  bool with_events = true;
  bool announcing = false;  ///< From `on_trace_ready`: the events are the ended cycle's.
  bool whole_run = false;   ///< Overrides that, and `acc_events`.
};

/// A step that `stepscope run` has found, some time after it began.
struct FoundStep {
  Interval time{};
  std::shared_ptr<ThreadLog> thread{};
  std::int64_t validation_ns = 0;  ///< Inside it.
  bool is_prompt = false;          ///< Its thread has run no operator since it ended.
  StepFigures figures{};
  TimedCalls calls{};
};

/// One run of a profiler, from start to stop. It asks its plan which steps to record, and passes
/// the loop's boundaries on to its sources and its publisher.
///
/// Any thread may call it. After `end_recording`, and in a forked child, steps and spans do
/// nothing.
class Session final : Publisher::Subject {
 public:
  /// A `driven` session is told where steps begin; in another, each begins as the last ends.
  Session(const ProfilingOptions& options, const std::shared_ptr<Watchlist>& models, bool driven,
          std::int64_t first_step, void (*on_thread_exit)());
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  [[nodiscard]] bool is_driven() const { return driven_; }
  [[nodiscard]] bool is_inherited() const;
  [[nodiscard]] bool is_running() const { return running_ && !is_inherited(); }
  [[nodiscard]] bool is_recording() const {
    return is_running() && period_ != Period::none && !sources_.is_skipping();
  }
  [[nodiscard]] std::int64_t step_num() const { return step_num_; }
  [[nodiscard]] std::int64_t recorded_steps() const;

  /// A step on trial counts only if it is begun again for real.
  void begin_step(std::int64_t step, bool on_trial);
  /// True if a cycle has ended.
  bool end_step(bool next_follows);
  void pause();
  void end_epoch();
  /// The time that `on_trace_ready` took, which a budget pays for.
  void charge_callback(std::int64_t time_ns);
  void set_collecting(bool collecting);
  void add_system_sample(StepLog::SystemSample sample);
  void find_owners();
  [[nodiscard]] bool follows_memory() const { return sources_.follows_memory() && is_recording(); }
  void note_tensors(std::span<const TrainingTensor> tensors);
  /// For an out-of-memory error, on the host or on a device.
  [[nodiscard]] SessionMemory memory_now(bool on_device) const;
  void set_metadata(std::shared_ptr<const Metadata> metadata);
  void begin_span(RangeKind kind, std::string_view name);
  void end_span(RangeKind kind, std::string_view name);
  void begin_validation();
  void end_validation(bool next_follows);

  // These are in session_throughput.cpp.
  void count(std::string_view name, double amount);
  /// Of the open step.
  void add_figures(const StepFigures& figures);
  /// For a hook that has just spent this long saving.
  void add_hook_checkpoint(std::int64_t time_ns);
  void time_compilation(bool begins);
  [[nodiscard]] std::map<std::string, double> metrics_of(const StepSums& sums);
  /// As `Profiler::take_metrics`.
  [[nodiscard]] std::map<std::string, double> take_metrics();

  // For `stepscope run`, in place of the calls above. Its periods follow one another with no gap,
  // and what each was is known only at its end, or later. These are in found_periods.cpp.
  /// The set-up has lasted `so_far_ns` already, in a process that was not profiled from its start.
  void begin_setup(std::int64_t so_far_ns);
  /// Only before the first step has ended.
  void set_rank(RankInJob place);
  /// Ends the set-up before the first step is sure to have begun. The rest is shown as it comes,
  /// and may be set-up after all.
  void guess_first_step(std::int64_t start_ns, const std::shared_ptr<ThreadLog>& thread);
  /// `Outside::no` is for the end of a program that had no step.
  void end_outside(Outside part, std::int64_t end_ns, const std::shared_ptr<ThreadLog>& thread);
  void end_found_step(const FoundStep& step);
  void end_request(StepLog::Timed request, std::int64_t start_ns, bool is_recorded);
  /// Ends the period of some requests, and gives it the trace of the slowest.
  void cut_requests(StepLog::Timed slowest, std::int64_t end_ns);
  /// Under a budget, while there is no loop or it validates: switches operators off and on to stay
  /// within it. It switches them off only if `may_stop`. False if it wants them off.
  bool ration(bool may_stop);
  /// Between boundaries, which may be far apart: notices that the program has turned to a device,
  /// and takes that device's records. It never waits. True while a device may yet turn up.
  bool tend_device();
  /// Tells the sampler that a step has ended or soon will. `loop_thread` is 0 for a request.
  void pass_step(std::int64_t loop_thread);
  /// For a validation pass that begins in a step that is not recorded. True if the budget has room.
  bool open_period_for_pass(std::int64_t now_ns, const std::shared_ptr<ThreadLog>& thread);
  void close_period_of_pass(std::int64_t now_ns, const std::shared_ptr<ThreadLog>& thread);
  void set_validating(bool is_validating, std::int64_t now_ns);
  void set_saving(bool is_saving);
  void add_pass(Interval time);
  void add_checkpoint(Interval time);
  void add_other_times(const OtherTimes& times);
  void set_step_rule(std::string rule);
  [[nodiscard]] std::vector<std::shared_ptr<ThreadLog>> logs() const { return sources_.logs(); }
  [[nodiscard]] bool has_operators() const { return sources_.observed_ranges() > 0; }
  [[nodiscard]] std::int64_t rank() const { return sources_.run().rank; }

  /// The summary will say that an exception ended the run.
  void report_exception() { is_interrupted_ = true; }
  /// True if that ended a cycle. Throws, changing nothing, on a thread that the engine refuses.
  bool end_recording();
  /// Waits for the files, and throws if one could not be written.
  void close_files();

  [[nodiscard]] std::shared_ptr<ProfileData> snapshot(SnapshotOptions options) const;
  /// Needs a store, and rank 0.
  [[nodiscard]] Profile job_profile() const;
  [[nodiscard]] std::vector<std::filesystem::path> trace_files();
  [[nodiscard]] std::filesystem::path summary_path() const { return publisher_.summary_path(); }

 private:
  enum class Period : std::uint8_t { none, trial_step, step, pass, stretch };

  RowSnapshot copy_summary(ProfileData& data) const override {
    return copy_to(data, false, Cycles::all);
  }
  [[nodiscard]] Progress progress() const override;
  [[nodiscard]] std::unique_lock<std::mutex> lock_while_running() const override;

  /// Holds the lock if the session is running and `wanted`.
  [[nodiscard]] std::unique_lock<std::mutex> enter(bool wanted = true) const;
  /// The same, for what does not touch the engine.
  [[nodiscard]] std::unique_lock<std::mutex> enter_from_any_thread() const;
  void mark_span(Mark::Type type, RangeKind kind, std::string_view name);
  /// True if a cycle has ended.
  bool advance(ProfilerAction next_action, std::int64_t end_ns, bool next_follows);
  void tell_of_capture(bool was_requested);
  void time_checkpoint(bool begins);
  void close_outside(Outside part, std::int64_t end_ns, const std::shared_ptr<ThreadLog>& thread);
  void open_found_period(std::int64_t start_ns, const std::shared_ptr<ThreadLog>& thread);
  void set_skipping(bool skips, std::int64_t now_ns);
  void end_cycle();
  /// Tells the output in turn with the steps, which may still be on their way through the
  /// accounting.
  void tell_output(std::function<void(RunOutput&)> action);
  RowSnapshot copy_to(ProfileData& data, bool with_events, Cycles cycles) const;
  [[nodiscard]] std::string why_empty() const;
  std::map<std::string, double> named_metrics(const StepSums& sums);
  void look_for_gpu();
  void report_throughput_to(ProfileData& data) const;

  const std::int64_t start_ns_ = Clock::steady_now();
  const Clock clock_ = Clock::calibrated();
  const bool driven_;
  const bool finds_steps_;
  const bool acc_events_;
  const bool trace_per_epoch_;
  const bool reads_each_cycle_;  ///< So its device work must be in it when it ends.
  const bool has_nvtx_;
  const std::uint32_t fork_generation_;
  const std::int64_t memory_steps_;
  // Written under the lock, and read without it.
  std::atomic<bool> running_{true};
  std::atomic<bool> is_interrupted_{false};
  std::atomic<std::int64_t> step_num_;
  std::atomic<Period> period_{Period::none};

  mutable std::mutex mutex_;
  Publisher publisher_;  // Before the sources, whose accounting sends it segments.
  StepPlan plan_;
  Sources sources_;
  SessionSamples samples_;
  StepTimer timer_{clock_.now()};
  CompileRecorder compiles_{clock_};
  OverheadMeter overhead_;
  CycleTracker cycles_;
  NvtxMarks nvtx_;
  std::shared_ptr<const Metadata> metadata_;

  bool in_step_ = false;  ///< Recorded or not.
  bool last_step_recorded_ = false;
  bool recorded_anything_ = false;
  bool output_holds_trace_ = false;
  bool files_closed_ = false;
  std::int64_t whole_steps_recorded_ = 0;

  FigureCache figures_;
  StepSums taken_steps_;  ///< Those that `take_metrics` has covered.
  std::string gpu_;
  std::int64_t last_peak_resident_bytes_ = 0;  ///< When it stopped running.

  std::string step_rule_;
  std::int64_t whole_since_ns_ = kStillOpen;  ///< Since then, every operator has been recorded.
  std::optional<std::int64_t> guessed_start_ns_;
  bool was_rationed_ = false;
  bool has_period_for_pass_ = false;
  bool lacks_some_validation_ = false;
  bool is_capturing_ = false;  ///< Requests, for `stepscope capture`.
};

}  // namespace stepscope::detail
