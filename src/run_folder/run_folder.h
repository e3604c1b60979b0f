#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/live_lock.h"
#include "formats/trace/trace_writer.h"
#include "model/profile_data.h"
#include "run_folder/mailbox.h"
#include "run_folder/run_output.h"
#include "run_folder/trace_thinning.h"

namespace stepscope::detail {

/// One worker's files in an output folder. Every call blocks on the disk, and throws on failure.
class RunFolder {
 public:
  RunFolder(RunOutputOptions options, RunInfo run);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder() { end_run(); }

  /// Makes the folder and takes a worker name that no earlier run has used in it. Later calls make
  /// again whatever has been deleted since.
  void make();
  /// Empty until `make` has succeeded.
  [[nodiscard]] const std::string& worker() const { return worker_; }
  [[nodiscard]] Mailbox mailbox() const { return {options_.folder, worker_}; }
  /// Lets other processes see that no more will be written.
  void end_run() noexcept;

  /// Only before the first trace.
  void set_run(RunInfo run) { run_ = std::move(run); }
  /// For the traces from now on. A program may turn to its GPU after the run has started.
  void set_gpu(std::string name, bool is_recorded);
  void write_summary(const ProfileData& data);
  void write_summary(std::string_view text);
  void remove_summary();
  /// One was written, and is gone.
  [[nodiscard]] bool has_lost_summary() const;
  /// Replaces this run's earlier trace of the same step.
  void write_trace(const PendingTrace& trace, std::int64_t unwritten_traces);

  [[nodiscard]] std::vector<std::filesystem::path> trace_paths(std::int64_t first_step = 0) const;
  [[nodiscard]] const KeptTraces& traces() const { return traces_; }
  /// How many traces were deleted along with their folder.
  [[nodiscard]] std::int64_t lost_traces() const { return lost_traces_; }

 private:
  /// Tells our summary from another run's of the same name.
  using Stamp = std::pair<std::filesystem::file_time_type, std::uintmax_t>;

  [[nodiscard]] Stamp summary_stamp() const;
  [[nodiscard]] std::filesystem::path summary_path() const;
  [[nodiscard]] std::filesystem::path trace_path(std::int64_t step) const;
  [[nodiscard]] bool is_marked_live() const;
  [[nodiscard]] bool still_has_its_name() const;
  void take_name();
  void mark_live();
  void make_traces_folder();
  void forget_lost_traces();

  RunOutputOptions options_;
  std::filesystem::path traces_folder_;
  std::filesystem::path scratch_folder_;  ///< Empty until there is a traces folder.
  std::string worker_;
  std::optional<LiveLock> live_lock_;
  std::optional<Stamp> summary_written_;
  RunInfo run_;
  std::optional<ChromeTraceWriter> trace_writer_;
  KeptTraces traces_;
  std::int64_t lost_traces_ = 0;
  /// Deleting a folder takes a while, so traces may go on vanishing after it was first noticed.
  int checks_for_lost_traces_ = 0;
};

}  // namespace stepscope::detail
