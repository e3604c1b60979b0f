#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "base/background_thread.h"
#include "capture/samples/stack_reader.h"
#include "flight/flight_thread.h"
#include "model/worker_status.h"

namespace stepscope::detail {

/// A flight recorder's stacks: samples of the loop's thread for the ring, and every thread's stack
/// for a stall. A thread of its own names them, since reading symbols can take a second.
class FlightStacks {
 public:
  FlightStacks();

  // From the watchdog's thread alone.
  /// The sample stands for the time since the last one, or since `since_ns` if that is later.
  void sample(std::int64_t thread, std::int64_t since_ns);
  std::vector<ThreadStack> read_all(std::int64_t loop_thread);

  void switch_to(std::shared_ptr<FlightRing> ring);
  /// Ends the naming thread. Nothing else may be called after it.
  void close();
  /// It waits until all have been named.
  std::vector<FlightSample> recent_samples();
  /// Apart from the one reading of symbols.
  [[nodiscard]] std::int64_t naming_ns() const { return naming_ns_; }

 private:
  struct Reading {
    std::shared_ptr<const RawStack> stack{};
    bool is_running = false;
  };

  Reading read(std::int64_t thread);
  std::vector<Frame> name(const RawStack& stack);
  void keep(const Reading& reading, FlightSample sample);

  const bool can_read_;
  StackReader reader_;
  std::int64_t last_sample_ns_ = 0;
  std::atomic<int> unnamed_{0};
  std::atomic<std::int64_t> naming_ns_{0};

  // The naming thread's.
  StackNamer namer_;
  std::deque<FlightSample> recent_;
  std::shared_ptr<FlightRing> ring_;
  std::unique_ptr<FlightThread> writer_;
  ThreadInfo sampled_;

  std::unique_ptr<BackgroundThread> naming_ =
      std::make_unique<BackgroundThread>();  // Last, so that it ends first.
};

}  // namespace stepscope::detail
