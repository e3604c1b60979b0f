#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <random>
#include <string>

#include "base/background_thread.h"
#include "capture/samples/sample_pace.h"
#include "capture/samples/thread_sampler.h"

namespace stepscope::detail {

struct SamplingOptions {
  double rate = 0;
  /// Of the process's processor time. It leaves room under 0.5% for what we cannot time.
  double share = 0.0035;
  std::int64_t credit_ns = 30'000'000;
  /// Nothing is opened or started before it, so a short profile costs little.
  std::chrono::milliseconds first_tick{1};
  /// The share is then of at least one processor's time.
  bool is_under_budget = false;
  bool guesses_steps = false;  ///< As in `SampleSorter`.
};

/// Runs a `ThreadSampler` on one thread, at a pace that fits its cost, and hands the samples to
/// another. So reading debug information holds up neither training nor sampling.
class SamplingThreads {
 public:
  struct Client {
    /// Before each look at the threads. It gives the loop's thread, 0 if there is none, or nothing
    /// to end sampling.
    std::function<std::optional<pid_t>()> prepare;
    /// On the second thread: at least once a second, more often in a young run, and for `flush`.
    std::function<void(RawSamples, bool is_flush)> receive;
  };

  SamplingThreads(const SamplingOptions& options, Client client);
  SamplingThreads(const SamplingThreads&) = delete;
  SamplingThreads& operator=(const SamplingThreads&) = delete;
  ~SamplingThreads();

  /// Returns once the client has received all samples so far.
  void flush();
  /// Takes no more samples. The client is yet to receive the last ones.
  void halt();
  /// After `halt`: waits for that, and ends both threads.
  void join();

  /// On all threads, apart from the one reading of symbols.
  [[nodiscard]] std::int64_t cost_ns() const { return sampling_ns_ + naming_ns_; }
  /// The same. But a budget is a share of the steps' wall time, so under one, the cost is divided
  /// among the threads that were busy.
  [[nodiscard]] std::int64_t charged_ns() const { return cost_ns() - in_parallel_ns_; }
  /// The latest, as a sentence. Sampling goes on after it.
  [[nodiscard]] std::string failure() const;

 private:
  void tick() noexcept;
  void sample(std::int64_t now_ns);
  void adjust_pace(std::int64_t now_ns);
  [[nodiscard]] std::int64_t next_interval_ns();
  void hand_over(bool is_last);
  void deliver(RawSamples samples, bool is_flush) noexcept;
  void note_failure(const std::exception& error);

  SamplingOptions options_;
  Client client_;
  std::int64_t start_ns_;
  std::atomic<std::int64_t> sampling_ns_{0};
  std::atomic<std::int64_t> naming_ns_{0};
  std::atomic<std::int64_t> in_parallel_ns_{0};
  std::atomic<int> batches_waiting_{0};
  mutable std::mutex failure_mutex_;
  std::string failure_;

  std::mutex mutex_;  ///< For all below.
  bool is_stopped_ = false;
  bool is_past_setup_ = false;
  SamplePace pace_;
  std::int64_t period_ns_;  ///< Of the timers.
  std::unique_ptr<ThreadSampler> sampler_;
  std::minstd_rand random_{std::random_device()()};
  std::int64_t next_batch_ns_ = 0;
  std::int64_t interval_ns_ = 0;
  double busy_threads_ = 1;
  struct {
    std::int64_t wall_ns, cpu_ns, cost_ns;
  } paced_;

  BackgroundThread* ticker_ = nullptr;  ///< Still set while the thread is being ended.

  std::mutex ending_mutex_;  ///< Taken before the other.
  std::unique_ptr<BackgroundThread> namer_ = std::make_unique<BackgroundThread>();
  std::unique_ptr<BackgroundThread> owned_ticker_;  // Last, so that it ends first.
};

/// Why this process cannot be sampled at all, or nothing.
std::string why_no_samples();

}  // namespace stepscope::detail
