#pragma once

#include <stepscope/profiling_options.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "capture/job/rank.h"
#include "run_folder/sent_summary.h"

namespace stepscope::detail {

/// What the training thread shares with the one that talks to the store, which may outlive it.
struct JobState {
  using Time = std::chrono::steady_clock::time_point;
  static Time now() { return std::chrono::steady_clock::now(); }

  RankStore store;
  RankInJob place;
  std::chrono::milliseconds timeout;
  Time started = now();
  std::atomic<std::int64_t> thread_cpu_ns{0};

  // The rest is under the mutex, which is never held across a call to the store.
  std::mutex mutex{};
  std::condition_variable changed{};

  std::filesystem::path folder{};  ///< Empty if this rank writes no files.
  std::string worker{};
  std::shared_ptr<const ProfileData> unsent{};
  Time offered{};  ///< When `unsent` was.
  std::optional<Time> stopped{};
  std::optional<std::int64_t> clock_offset_ns{};  ///< Set once: measured, or given up on.
  bool thread_has_ended = false;

  std::map<std::int64_t, std::shared_ptr<const SentSummary>> received{};
  /// By subject, so that a rank that comes back is no longer reported.
  std::map<std::string, std::string> problems{};

  [[nodiscard]] std::chrono::milliseconds heartbeat() const {
    using std::chrono::milliseconds;
    return std::clamp(timeout / 4, milliseconds(10), milliseconds(2000));
  }

  /// Traces wait for the clock, so it is not tried for long.
  [[nodiscard]] Time clock_deadline() const {
    return started + std::min(timeout, std::chrono::milliseconds(10'000));
  }

  void update(const auto& change) {
    const std::scoped_lock lock(mutex);
    change();
    changed.notify_all();
  }

  /// Prints it too, if it is new. An empty text withdraws it.
  void report(const std::string& subject, const std::string& text);
};

class StoreLink;

// What the thread runs until the profiler stops. docs/ranks.md describes the keys.

void gather_summaries(JobState& job, StoreLink& link);
void send_summaries(JobState& job, StoreLink& link);

}  // namespace stepscope::detail
