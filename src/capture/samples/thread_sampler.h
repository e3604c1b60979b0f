#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <random>

#include "capture/samples/proc_threads.h"
#include "capture/samples/raw_sample.h"
#include "capture/samples/sample_signal.h"
#include "capture/samples/stack_reader.h"

namespace stepscope::detail {

/// Takes the stacks of all of the process's threads. A running thread is interrupted, and its
/// sample stands for the processor time since its last. A waiting thread is read from outside, and
/// its sample stands for the time that it has waited since its last. Calls must not overlap.
class ThreadSampler {
 public:
  explicit ThreadSampler(std::int64_t period_ns);

  /// In a thread's own processor time.
  void set_period(std::int64_t period_ns);
  /// Looks at the loop's thread, and at as many of the others, in turn, as `others_ns` pays for.
  void sample(pid_t loop_thread, std::int64_t others_ns);
  /// With `ends_waits`, it has the waits so far of threads that may yet turn out to be idle.
  RawSamples take(bool ends_waits);

  /// The loop's thread waits for a notable part of its time, or threads come and go unseen.
  [[nodiscard]] bool needs_frequent_looks() const {
    return loop_waiting_share_ > 0.03 || has_brief_threads_;
  }
  /// What interruptions have cost the program's own threads.
  [[nodiscard]] std::int64_t interruptions_ns() const { return interruptions_ns_; }
  /// About what one has cost of late, with walking and naming its stack.
  [[nodiscard]] std::int64_t cost_of_sample_ns() const { return cost_of_sample_ns_; }

 private:
  struct Thread {
    ThreadStatus status{};
    std::optional<ThreadTimer> timer{};
    std::int64_t sampled_cpu_ns = 0;    ///< The part of its clock that samples stand for.
    std::int64_t sampled_ticks_ns = 0;  ///< `CpuClock::ticks` at its last running sample.
    std::int64_t inspected_cpu_ns = 0;  ///< Its clock when its status was read.
    std::int64_t counted_cpu_ns = 0;    ///< And at the last `add_unfound_threads`.
    int inspections = 0;
    // As of the last look.
    std::int64_t seen_ns = 0;
    std::int64_t cpu_ns = 0;
    std::int64_t queued_ns = 0;

    std::int64_t unplaced_wait_ns = 0;       ///< It waited for this long, and was not seen to.
    std::shared_ptr<const RawStack> wait{};  ///< Where it was last seen to wait.
    std::uint64_t wait_hash = 0;
    bool is_still_waiting = false;
    bool seems_idle = false;  ///< In this wait, as in `RawSample`.
    bool has_run = false;
    Label wait_range = 0;
    SampledTime held{};  ///< Of that wait, and not yet passed on.
  };
  using Threads = std::map<pid_t, Thread>;

  void find_threads();
  void inspect(pid_t id, Thread& thread);
  void start_timer(const Thread& thread);
  void add_interruption(Interruption& interruption);
  /// False if the thread has ended.
  bool look_at(pid_t id, Thread& thread);
  void find_wait(pid_t id, Thread& thread);
  void pass_on_wait(pid_t id, Thread& thread);
  [[nodiscard]] bool is_in_pool(const Thread& thread) const;
  void set_wait(Thread& thread, std::shared_ptr<const RawStack> stack);
  void add_unsampled(Thread& thread);
  void add_unfound_threads();

  SampleSignal signal_;
  Threads threads_;  // After the signal, so that the timers end first.
  std::int64_t period_ns_;
  pid_t loop_thread_ = 0;
  pid_t last_other_ = 0;
  bool has_listed_ = false;
  bool has_lost_thread_ = false;
  std::map<std::uint64_t, int> waiters_;  ///< By the hash of their stack.
  StackReader reader_;
  std::minstd_rand random_{std::random_device()()};
  RawSamples samples_;
  /// The process's time, as far as `add_unfound_threads` has explained it.
  std::int64_t counted_cpu_ns_ = 0;
  bool has_brief_threads_ = false;
  double loop_waiting_share_ = 0.2;
  std::int64_t interruptions_ns_ = 0;
  std::int64_t cost_of_sample_ns_ = 50'000;
};

}  // namespace stepscope::detail
