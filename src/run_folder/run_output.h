#pragma once

#include <stepscope/export.h>

#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/profile_data.h"
#include "run_folder/run_command.h"
#include "run_folder/trace_thinning.h"

namespace stepscope::detail {

class BackgroundThread;
class RunWriter;

struct RunOutputOptions {
  std::filesystem::path folder{};
  std::string worker{};
  bool with_traces = true;
  bool trace_per_cycle = false;
  bool thins_traces = false;
  bool gzip = false;
  /// For events that wait for the disk. A trace that would pass it is skipped, and counted.
  std::size_t max_queued_bytes = 0;
  std::uint64_t max_disk_bytes = 0;
  /// Asked before the first trace is written, and may wait. It is for `shift_clock`.
  std::function<std::int64_t()> clock_offset{};
  std::shared_ptr<const RunCommand> command{};
};

/// A summary whose rows may still have to be added up. The first thread to ask for it does that.
/// It is null if that failed.
using PendingSummary = std::shared_future<std::shared_ptr<const ProfileData>>;

struct WritingCost {
  std::int64_t total_ns = 0;    ///< The processor time of background threads.
  std::int64_t traces_ns = 0;   ///< Part of that.
  std::int64_t copying_ns = 0;  ///< The time for which taking summaries held the loop up.
};

/// The events of one file, on their way to the disk.
struct PendingTrace {
  std::optional<std::int64_t> step{};
  Segments segments{};
  std::size_t bytes = 0;
  TraceReason reason = TraceReason::latest;
  std::int64_t step_time_ns = 0;
  bool follows_thinning = false;
  std::shared_ptr<const Metadata> metadata{};

  void add(std::shared_ptr<const Segment> segment);
};

/// Gathers segments into traces and has them written in the background. Only the constructor,
/// `trace_paths` and `close` wait for the disk, and only `close` throws for it. Calls must not
/// overlap, except for `trace_paths`.
class STEPSCOPE_API RunOutput {
 public:
  /// Writes `first_summary`, if there is one.
  RunOutput(RunOutputOptions options, const RunInfo& run,
            std::shared_ptr<const ProfileData> first_summary);
  RunOutput(const RunOutput&) = delete;
  RunOutput& operator=(const RunOutput&) = delete;
  ~RunOutput();

  [[nodiscard]] const std::filesystem::path& folder() const { return options_.folder; }
  [[nodiscard]] const std::string& worker() const { return worker_; }
  [[nodiscard]] std::filesystem::path summary_path() const;

  /// Only before the first trace.
  void set_run(RunInfo run);
  /// As `RunFolder::set_gpu`.
  void set_gpu(std::string name, bool is_recorded);

  /// For thinning. Call it before the step's segment comes.
  void describe_step(const RecordedStep& step);
  /// A segment with no step joins the trace of the step before it or, failing that, the next.
  void add(std::shared_ptr<const Segment> segment);
  void end_cycle();
  /// For the traces that are queued from now on.
  void set_metadata(std::shared_ptr<const Metadata> metadata) { metadata_ = std::move(metadata); }
  /// Nothing more will join the last trace, so its events need not be held.
  void release_last_trace();
  /// Queues the last step's trace, even if it was thinned out, or else what its file lacks.
  void flush_last_trace();

  /// The caller is about to wait for the disk anyway, so no trace is skipped from now on.
  void stop_skipping() { may_skip_ = false; }

  /// How many steps `stepscope capture` is waiting for. It never touches the disk.
  [[nodiscard]] std::int64_t requested_steps() const;
  /// Between these two, every step is saved, even where no traces are otherwise.
  void begin_request(std::int64_t first_step);
  void end_request(std::string problem = {});

  [[nodiscard]] WritingCost cost() const;

  /// It is written before any trace that is still waiting.
  void refresh_summary(PendingSummary summary);
  /// Deletes the summary, for a process that turned out to be another's helper.
  void withdraw_summary();
  /// What is queued from now on waits until the result is destroyed, so that a summary that is
  /// given in the meantime is written first. Do not wait for the disk while holding the result.
  [[nodiscard]] std::promise<void> hold_queue();
  /// Adds what has gone wrong so far.
  void report_to(ProfileData& data) const;
  /// Changes when the summary on disk needs refreshing for the sake of `report_to`, or is gone.
  [[nodiscard]] std::int64_t revision() const;

  /// Waits for what has been queued.
  [[nodiscard]] std::vector<std::filesystem::path> trace_paths();

  /// Writes what is left, with events that no step claimed filed under `open_step`, then the
  /// summary. Throws if any of that is still unwritten.
  void close(std::int64_t open_step, std::optional<ProfileData> summary);

 private:
  [[nodiscard]] RecordedStep take_description(std::int64_t step);
  void gather(std::shared_ptr<const Segment> segment, TraceReason reason,
              std::int64_t step_time_ns = 0);
  void keep_thinned_step(TraceReason reason);
  void finish_trace();
  void save_last_trace(bool only_if_room);
  void post(PendingTrace trace);

  RunOutputOptions options_;
  std::string worker_;
  std::shared_ptr<const Metadata> metadata_;
  PendingTrace gathering_;
  PendingTrace last_trace_;
  bool last_trace_unsaved_ = false;  ///< Counted as a loss only if still so when it is released.
  std::size_t passes_joined_ = 0;
  bool may_skip_ = true;
  std::optional<std::int64_t> first_requested_step_;

  TraceThinner thinner_;
  std::deque<RecordedStep> described_;  ///< A step's segment may wait for its device work.
  Segments thinned_step_;  ///< The latest step and what followed it, if it was not chosen.
  bool has_thinned_ = false;

  std::mutex waiting_mutex_;  ///< Keeps `close` from ending the thread under `trace_paths`.
  std::unique_ptr<RunWriter> writer_;
  std::unique_ptr<BackgroundThread> background_;  // Last, so that it ends first.
};

}  // namespace stepscope::detail
