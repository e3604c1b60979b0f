#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>

#include "base/background_thread.h"

namespace stepscope::detail {

/// Runs the accounting's jobs in order, away from the threads that record. A thread that gets too
/// far ahead of it runs the waiting jobs itself, so memory stays bounded and nothing is lost.
class AccountingThread {
 public:
  /// Unless `in_background`, each job runs at once, on the thread that posts it.
  explicit AccountingThread(bool in_background) : in_background_(in_background) {}
  AccountingThread(const AccountingThread&) = delete;
  AccountingThread& operator=(const AccountingThread&) = delete;
  ~AccountingThread() { stop(); }

  /// `blocks` is how many of the logs' blocks the job holds.
  void post(std::function<void()> job, std::size_t blocks = 0);
  /// Runs the jobs that are waiting. No other job runs while the result is held.
  std::unique_lock<std::mutex> catch_up();
  /// For a job that frees and allocates much: malloc keeps a heap for each thread, and what one
  /// heap has free is of no use to another. It must not be called beside `stop`.
  void run_and_wait(std::function<void()> job);
  /// Catches up and ends the thread. Later jobs run at once.
  void stop();

  /// Throws what a job threw, once.
  void rethrow_failure();
  /// The processor time of the background thread.
  [[nodiscard]] std::int64_t background_ns() const { return background_ns_; }

 private:
  void work();

  std::mutex running_;
  std::mutex mutex_;  ///< For the rest. It is taken after `running_`.
  std::deque<std::function<void()>> jobs_;
  std::size_t waiting_blocks_ = 0;
  bool in_background_;
  bool is_working_ = false;
  std::condition_variable stopping_;
  std::exception_ptr failure_;
  std::atomic<bool> has_failed_{false};
  std::atomic<std::int64_t> background_ns_{0};
  std::optional<BackgroundThread> thread_;
};

}  // namespace stepscope::detail
