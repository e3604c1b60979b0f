#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "capture/job/peers.h"
#include "model/worker_status.h"

namespace stepscope::detail {

/// Makes a process's status known: in its status file, to the other ranks, and on standard error.
/// Calls must not overlap.
class StatusReporter {
 public:
  /// What it needs of its flight recorder.
  class Subject {
   public:
    /// All but the stacks and the stall.
    [[nodiscard]] virtual WorkerStatus status() = 0;
    [[nodiscard]] virtual JobAddress job_address() = 0;

   protected:
    ~Subject() = default;
  };

  StatusReporter(Subject& subject, std::filesystem::path folder);

  /// Call it again to bring the stacks up to date. Returns a sentence that says what has stalled.
  std::string report_stall(const Stall& stall, std::vector<ThreadStack> threads);
  /// Once the other ranks have had time to report too: rank 0 prints what they show together.
  void report_verdict();
  void end_stall();

  /// True once for each time that `stepscope recover` asks.
  bool is_asked_for_stacks();
  void answer(std::vector<ThreadStack> threads);

  /// As `Peers::exchange`. False in a job of one process.
  bool exchange(bool is_working);

  /// The status as it was when an error ended a step, with any stall that it ended too.
  [[nodiscard]] WorkerStatus status_at_failure(std::string error, std::vector<Frame> frames);
  /// Leaves a last status if a reader could need one, and otherwise no file.
  void close(std::optional<WorkerStatus> failure, bool keeps_ring);

 private:
  [[nodiscard]] WorkerStatus status_now();
  Peers* peers();
  void remove_file();

  Subject* subject_;
  std::filesystem::path folder_;
  std::filesystem::path written_;  ///< Empty while there is no file.
  std::filesystem::file_time_type last_request_;
  std::optional<Stall> stall_;
  std::vector<ThreadStack> stalled_threads_;
  std::optional<Peers> peers_;
};

}  // namespace stepscope::detail
