#pragma once

#include <stepscope/profiling_options.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "accounting/row_snapshot.h"
#include "analysis/render/prometheus_file.h"
#include "base/background_thread.h"
#include "base/clock.h"
#include "capture/job/job_exchange.h"
#include "capture/session/summary_schedule.h"
#include "run_folder/run_output.h"

namespace stepscope::detail {

/// Sends a session's traces and summaries to its run folder, the job's store and Prometheus, and
/// keeps the summary up to date. The session's lock must be held for each call, except where one
/// says not.
class Publisher {
 public:
  /// What it needs of its session.
  class Subject {
   public:
    /// Sets all but the entries, which the result can add later, on any thread.
    virtual RowSnapshot copy_summary(ProfileData& data) const = 0;
    [[nodiscard]] virtual Progress progress() const = 0;
    /// Takes the session's lock, unless the session stops first.
    [[nodiscard]] virtual std::unique_lock<std::mutex> lock_while_running() const = 0;

   protected:
    ~Subject() = default;
  };

  Publisher(const ProfilingOptions& options, const Subject& subject);

  /// Writes the first summary, and starts to watch for one that is overdue.
  void open(const ProfilingOptions& options, const RunInfo& run);
  /// Only once the session has stopped running.
  void stop_watching() { watcher_.reset(); }
  /// Writes the last summary and waits for the files. Throws if one could not be written.
  void close(RunState state, std::int64_t open_step);

  /// Calls `action` with the run folder's output, if there is one. It needs no lock.
  void with_output(const auto& action) {
    if (output_) {
      const std::scoped_lock lock(output_mutex_);
      action(*output_);
    }
  }
  [[nodiscard]] bool has_output() const { return output_.has_value(); }
  /// Null without a store.
  [[nodiscard]] const JobExchange* job() const { return job_ ? &*job_ : nullptr; }
  /// How many steps `stepscope capture` is waiting for.
  [[nodiscard]] std::int64_t requested_steps() const {
    return output_ ? output_->requested_steps() : 0;
  }
  /// Waits for the disk, so do not hold the lock.
  [[nodiscard]] std::vector<std::filesystem::path> trace_paths();
  /// Empty if it writes no files. It needs no lock.
  [[nodiscard]] std::filesystem::path summary_path() const;

  /// Hold the result round the end of a recorded step and `end_step`. The first trace then waits
  /// for the summary, so that a killed run never has traces but no table.
  [[nodiscard]] std::optional<std::promise<void>> hold_first_trace();
  void end_step(std::int64_t end_ns, std::int64_t step_ns, std::int64_t recorded_steps);

  /// Adds what has gone wrong with the files so far.
  void report_to(ProfileData& data) const;
  [[nodiscard]] WritingCost cost() const;

 private:
  [[nodiscard]] Progress progress() const;
  [[nodiscard]] std::shared_ptr<ProfileData> summary(RunState state) const;
  /// Under `stepscope run`, launchers and helpers must leave no summary and look like no rank.
  [[nodiscard]] bool is_helper(std::int64_t steps, bool has_operators) const;
  void refresh_summary();
  void refresh_overdue_summary() noexcept;

  const Subject* subject_;
  const std::shared_ptr<const RunCommand> command_;  ///< Null unless under `stepscope run`.
  bool has_published_ = false;
  const Clock clock_ = Clock::calibrated();
  std::optional<JobExchange> job_;
  mutable std::mutex output_mutex_;  ///< Segments come from the accounting's thread.
  std::optional<RunOutput> output_;
  std::optional<PrometheusFile> prometheus_;  ///< The watcher's, while there is one.
  SummarySchedule schedule_;
  std::int64_t copying_ns_ = 0;
  std::atomic<std::int64_t> watcher_cpu_ns_{0};
  std::optional<SaveRequests> save_requests_;
  std::optional<BackgroundThread> watcher_;  // Last, so that it ends first.
};

}  // namespace stepscope::detail
