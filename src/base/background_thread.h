#pragma once

#include <stepscope/export.h>

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace stepscope::detail {

inline constexpr const char* kBackgroundThreadName = "stepscope";

/// The processor time that the calling thread has used.
STEPSCOPE_API std::int64_t thread_cpu_ns();
/// The same for all of the process's threads, those that have ended too.
STEPSCOPE_API std::int64_t process_cpu_ns();

/// Runs jobs in order on a thread that takes none of the host's signals. Jobs must not throw.
class STEPSCOPE_API BackgroundThread {
 public:
  /// `tick`, if given, is run between jobs, once in each `interval`.
  explicit BackgroundThread(std::function<void()> tick = {},
                            std::chrono::milliseconds interval = std::chrono::hours(1));
  BackgroundThread(const BackgroundThread&) = delete;
  BackgroundThread& operator=(const BackgroundThread&) = delete;
  /// Runs the jobs that are left, then ends the thread.
  ~BackgroundThread();

  /// Only from `tick`: the next one comes this long after the start of this one.
  void set_interval(std::chrono::nanoseconds interval) { interval_ = interval; }

  void post(std::function<void()> job);
  /// Runs `job` after those already posted, and waits for it.
  void run_and_wait(const std::function<void()>& job);

 private:
  void work();

  std::function<void()> tick_;
  std::chrono::nanoseconds interval_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> jobs_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace stepscope::detail
