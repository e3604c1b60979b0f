#pragma once

#include <stepscope/profile.h>
#include <stepscope/profiling_options.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "model/profile_data.h"

namespace stepscope::detail {

class BackgroundThread;
struct JobState;

/// One rank's part in gathering a job's summaries on rank 0. A thread of its own talks to the
/// store, and only `aligned_clock` and `close` ever wait for it. Any thread may call it.
class JobExchange {
 public:
  explicit JobExchange(const ProfilingOptions& options);
  JobExchange(const JobExchange&) = delete;
  JobExchange& operator=(const JobExchange&) = delete;
  ~JobExchange();

  /// With an empty `folder`, rank 0 keeps the others' summaries only in memory.
  void start(std::filesystem::path folder, std::string worker);
  void offer(std::shared_ptr<const ProfileData> summary);
  /// Sends the last summary or, on rank 0, waits for the others'. It gives up after the time-out.
  void close(std::shared_ptr<const ProfileData> summary);

  /// Waits until the offset to rank 0's clock is known, or given up on. It never changes after.
  [[nodiscard]] std::int64_t aligned_clock() const;
  /// Adds the clock's offset, and the problems so far.
  void report_to(ProfileData& data) const;
  [[nodiscard]] std::int64_t background_ns() const;

  /// On rank 0.
  [[nodiscard]] Profile job_profile(const ProfileData& own) const;

 private:
  std::shared_ptr<JobState> state_;
  std::unique_ptr<BackgroundThread> thread_;
};

}  // namespace stepscope::detail
