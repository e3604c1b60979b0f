#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/write_pause.h"
#include "run_folder/run_folder.h"

namespace stepscope::detail {

/// The background thread's side of a `RunOutput`. A failed write pauses it: what is unwritten
/// waits, and `tick` makes the folder again and retries. Nothing here throws.
class RunWriter {
 public:
  RunWriter(const RunOutputOptions& options, const RunInfo& run);

  // For the background thread.

  /// Call it at the start, and then twice a second.
  void tick();
  void set_run(RunInfo run) { folder_.set_run(std::move(run)); }
  void set_gpu(std::string name, bool is_recorded) {
    folder_.set_gpu(std::move(name), is_recorded);
  }
  void write_summary(std::shared_ptr<const ProfileData> summary);
  /// Writes the summary that `set_summary` left, if there is one.
  void write_new_summary();
  void remove_summary();
  void write_trace(PendingTrace trace);
  /// Tells `stepscope capture` of the traces from `first_step` on.
  void answer(std::int64_t first_step, std::string problem);
  /// Tries everything once more, and ends the run. Returns the failure, if anything is unwritten.
  std::exception_ptr close(std::optional<ProfileData> summary);
  [[nodiscard]] const RunFolder& folder() const { return folder_; }

  // For any thread.

  /// It replaces one that is still waiting, and is written before any trace that is.
  void set_summary(PendingSummary summary);
  void report_to(ProfileData& data) const;
  /// Changes when a new summary would say more than the last, or when the last has been deleted.
  [[nodiscard]] std::int64_t revision() const;
  [[nodiscard]] WritingCost cost() const;
  [[nodiscard]] bool is_paused() const { return pause_.is_paused(); }

  std::atomic<std::size_t> queued_bytes{0};  ///< Of the traces that are posted and not written.
  std::atomic<std::int64_t> requested_steps{0};
  std::atomic<std::int64_t> skipped_traces{0};

 private:
  struct Answer {
    std::int64_t first_step;
    std::string problem;
  };

  bool attempt(const std::function<void()>& write);
  void write_waiting();
  bool write_first_trace();
  /// Returns its text, under `stepscope run`.
  [[nodiscard]] std::optional<std::string> copy_for_command(const ProfileData& summary,
                                                            const std::string& worker) const;
  void take_request();
  void send_answer();

  std::shared_ptr<const RunCommand> command_;
  std::string wanted_worker_;
  bool has_events_;
  RunFolder folder_;
  WritePause pause_;
  std::shared_ptr<const ProfileData> unwritten_summary_;
  std::deque<PendingTrace> unwritten_traces_;
  std::optional<std::string> request_id_;  ///< Until it is answered.
  std::optional<Answer> unsent_answer_;
  bool is_closed_ = false;

  std::mutex summary_mutex_;
  PendingSummary new_summary_;

  std::atomic<std::int64_t> lost_traces_{0};
  std::atomic<std::int64_t> deleted_traces_{0};
  std::atomic<std::int64_t> changes_{0};
  std::atomic<bool> has_thinned_{false};
  std::atomic<std::int64_t> traces_cpu_ns_{0};
  std::atomic<std::int64_t> other_cpu_ns_{0};
};

}  // namespace stepscope::detail
