#pragma once

#include <csignal>
#include <cstdint>
#include <ctime>
#include <functional>
#include <optional>

#include "capture/samples/moment.h"
#include "capture/samples/proc_threads.h"
#include "capture/stacks/python_stack.h"
#include "capture/stacks/unwind_rule.h"

// How a running thread is sampled. A timer on its own processor clock sends it a signal, which so
// never arrives while it waits. The handler only copies; the stack is walked on another thread.

namespace stepscope::detail {

/// What the handler copies.
struct Interruption {
  pid_t thread;
  std::int64_t thread_cpu_ns;
  std::int64_t thread_ticks_ns;
  std::int64_t cost_ns;
  Moment moment;
  Label range;
  Registers registers;
  CheckedMemory memory;  ///< It has the top of the native stack.
  PythonStackCopy python;
};

/// Owns the handler of a signal that the program has none for.
class SampleSignal {
 public:
  /// The most interruptions that can wait to be collected. More are passed over.
  static constexpr std::size_t kSlots = 64;

  SampleSignal();
  SampleSignal(const SampleSignal&) = delete;
  SampleSignal& operator=(const SampleSignal&) = delete;
  ~SampleSignal();

  /// 0 if no signal is free.
  [[nodiscard]] int number() const { return number_; }
  /// True if the program has set its own handler, so that `number` has changed.
  bool give_way();

  /// In the order in which each thread was interrupted.
  static void collect(const std::function<void(Interruption&)>& visit);
  /// Interrupts one thread once, whether or not a sampler is running. False if it did not run for
  /// long enough meanwhile, or would not take the signal. Calls must not overlap.
  static bool interrupt(pid_t thread, const ThreadStatus& status,
                        const std::function<void(Interruption&)>& visit);

  /// For a forked child, which inherits the handler and nothing that could use it.
  static void forget_inherited();

 private:
  int number_ = 0;
};

/// A thread's processor time.
enum class CpuClock : std::uint8_t {
  /// As the kernel's ticks have found the thread running. Timers are checked only at a tick, so one
  /// on the exact clock would seldom fire just after a sleep.
  ticks = 4,
  user_ticks = 5,  ///< Those outside the kernel.
  exact = 6,
};
clockid_t cpu_clock_of(pid_t thread, CpuClock clock);

/// Before Linux 5.10 a timer fires in the tick itself, so one that counted the kernel's time could
/// fire in a call that is about to wait.
CpuClock safe_timer_clock();

/// Interrupts one thread, whenever the clock has moved on by another period.
class ThreadTimer {
 public:
  ThreadTimer(pid_t thread, int signal, clockid_t clock, bool is_single = false);
  ThreadTimer(const ThreadTimer&) = delete;
  ThreadTimer& operator=(const ThreadTimer&) = delete;
  ~ThreadTimer();

  /// False if the system has refused it.
  [[nodiscard]] bool exists() const { return timer_.has_value(); }
  void set(std::int64_t first_ns, std::int64_t period_ns) const;

 private:
  std::optional<timer_t> timer_;
};

/// None once the thread has ended.
std::optional<std::int64_t> cpu_ns_of_thread(pid_t thread, CpuClock clock = CpuClock::exact);

}  // namespace stepscope::detail
