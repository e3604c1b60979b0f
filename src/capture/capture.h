#pragma once

#include <stepscope/profiling_options.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "capture/device/nvtx_marks.h"
#include "capture/job/job_exchange.h"
#include "capture/recording.h"
#include "capture/spending.h"
#include "capture/step_meter.h"
#include "capture/step_plan.h"
#include "capture/summary_schedule.h"
#include "files/background_thread.h"
#include "files/run_output.h"

namespace stepscope::detail {

struct SnapshotOptions {
  bool with_events = true;
  bool announcing = false;  ///< From `on_trace_ready`: the events are the ended cycle's.
  bool whole_run = false;   ///< Overrides that, and `acc_events`.
};

/// One run of a profiler, from start to stop: it decides what to record, and when to save it.
/// Any thread may call it. After `end_recording`, and in a forked child, steps and spans do
/// nothing.
class Capture {
 public:
  /// A `driven` capture is told where steps begin; in another, each begins as the last ends.
  Capture(const ProfilingOptions& options, const std::shared_ptr<Watchlist>& models, bool driven,
          std::int64_t first_step, void (*on_thread_exit)());
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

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
  /// Empty if it writes no files. It takes no lock.
  [[nodiscard]] std::filesystem::path summary_path() const;

 private:
  enum class Period : std::uint8_t { none, trial_step, step, pass };

  /// Holds the lock if the capture is running and `wanted`.
  [[nodiscard]] std::unique_lock<std::mutex> enter(bool wanted = true) const;
  void mark_span(Mark::Type type, RangeKind kind, std::string_view name);
  /// True if a cycle has ended.
  bool advance(ProfilerAction next_action, std::int64_t end_ns, bool next_follows);
  void end_cycle();
  void tell_output(void (RunOutput::*action)());
  [[nodiscard]] WritingCost writing_cost() const;
  [[nodiscard]] Progress progress() const;
  /// Takes a summary, and leaves the slow part of saving it to other threads.
  void refresh_summary();
  /// On the watcher's thread.
  void refresh_overdue_summary() noexcept;
  void answer_save_request();
  [[nodiscard]] ProfileData summary(RunState state) const;
  [[nodiscard]] ProfileData collect(bool with_events, Cycles cycles = Cycles::all) const;
  [[nodiscard]] RowSnapshot collect_all_but_rows(ProfileData& data, bool with_events,
                                                 Cycles cycles) const;
  [[nodiscard]] ProfileData collect_latest_cycle(SnapshotOptions options) const;
  [[nodiscard]] std::string why_empty() const;

  const std::int64_t start_ns_ = Clock::steady_now();
  const bool driven_;
  const bool acc_events_;
  const bool trace_per_epoch_;
  const bool reads_each_cycle_;  ///< So its device work must be in it when it ends.
  const bool has_nvtx_;
  /// Under `stepscope run`, whose launchers and helpers must leave no summary and look like no
  /// rank.
  const bool is_injected_;
  const std::uint32_t fork_generation_;
  // Written under the lock, and read without it.
  std::atomic<bool> running_{true};
  std::atomic<bool> is_interrupted_{false};
  std::atomic<std::int64_t> step_num_;
  std::atomic<Period> period_{Period::none};

  mutable std::mutex mutex_;
  StepPlan plan_;
  Recording recording_;
  StepMeter meter_;
  Spending spending_;
  NvtxMarks nvtx_;
  std::optional<JobExchange> job_;
  std::optional<RunOutput> output_;
  std::shared_ptr<const Metadata> metadata_;
  bool files_closed_ = false;

  bool in_step_ = false;  ///< Recorded or not.
  bool last_step_recorded_ = false;
  bool recorded_anything_ = false;
  std::int64_t last_step_ns_ = 0;
  std::int64_t cycle_ = 0;
  std::int64_t steps_before_cycle_ = 0;  ///< Recorded ones.
  std::int64_t whole_steps_recorded_ = 0;
  // Kept only without `acc_events`.
  ProfileData ended_cycle_;
  std::int64_t ended_cycle_steps_ = 0;

  SummarySchedule summaries_;
  std::atomic<std::int64_t> watcher_cpu_ns_{0};
  std::optional<SaveRequests> save_requests_;
  std::optional<BackgroundThread> watcher_;  // Last, so that it ends first.
};

}  // namespace stepscope::detail
