#pragma once

#include <stepscope/profiling_options.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "accounting/step_timer.h"
#include "capture/budget/overhead_meter.h"
#include "capture/cupti/nvtx_marks.h"
#include "capture/session/cycle_tracker.h"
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
  void set_metadata(std::shared_ptr<const Metadata> metadata);
  void begin_span(RangeKind kind, std::string_view name);
  void end_span(RangeKind kind, std::string_view name);
  void begin_validation();
  void end_validation(bool next_follows);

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
  enum class Period : std::uint8_t { none, trial_step, step, pass };

  RowSnapshot copy_summary(ProfileData& data) const override {
    return copy_to(data, false, Cycles::all);
  }
  [[nodiscard]] Progress progress() const override;
  [[nodiscard]] std::unique_lock<std::mutex> lock_while_running() const override;

  /// Holds the lock if the session is running and `wanted`.
  [[nodiscard]] std::unique_lock<std::mutex> enter(bool wanted = true) const;
  void mark_span(Mark::Type type, RangeKind kind, std::string_view name);
  /// True if a cycle has ended.
  bool advance(ProfilerAction next_action, std::int64_t end_ns, bool next_follows);
  void end_cycle();
  /// Tells the output in turn with the steps, which may still be on their way through the
  /// accounting.
  void tell_output(std::function<void(RunOutput&)> action);
  RowSnapshot copy_to(ProfileData& data, bool with_events, Cycles cycles) const;
  [[nodiscard]] std::string why_empty() const;

  const std::int64_t start_ns_ = Clock::steady_now();
  const Clock clock_ = Clock::calibrated();
  const bool driven_;
  const bool acc_events_;
  const bool trace_per_epoch_;
  const bool reads_each_cycle_;  ///< So its device work must be in it when it ends.
  const bool has_nvtx_;
  const std::uint32_t fork_generation_;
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
  StepTimer timer_;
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
};

}  // namespace stepscope::detail
