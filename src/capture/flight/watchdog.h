#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/background_thread.h"
#include "base/clock.h"
#include "capture/flight/activity_meter.h"
#include "capture/flight/flight_stacks.h"
#include "capture/flight/loop_state.h"
#include "capture/flight/status_reporter.h"

namespace stepscope::detail {

struct WatchdogOptions {
  std::filesystem::path folder{};
  double sample_rate = 0;
  std::int64_t min_extra_ns = 0;
};

/// Watches the loop from a thread of its own. It samples the loop's thread, looks closer when a
/// step is overdue, and reports a stall. It never holds the program up, and never ends it.
class Watchdog {
 public:
  class Watched : public StatusReporter::Subject {
   public:
    /// False for a process that may rightly wait for ever, such as a launcher or a server.
    [[nodiscard]] virtual bool can_stall() = 0;
    [[nodiscard]] virtual bool has_ring() = 0;
    virtual void need_ring() = 0;
    virtual void save_hang(std::string cause, std::vector<ThreadStack> threads) = 0;
    virtual void withdraw_hang() = 0;

   protected:
    ~Watched() = default;
  };

  Watchdog(WatchdogOptions options, const LoopState& loop, FlightStacks& stacks, Watched& subject);

  /// An error that ends a stall leaves it a hang. It holds until `forget_failure`.
  void note_failure(std::string error, std::vector<Frame> frames);
  void forget_failure();
  [[nodiscard]] bool has_failure() const { return has_failure_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool is_stalled() {
    const std::scoped_lock lock(mutex_);
    return stretch_.stall.has_value();
  }
  /// True if there has been a stall since the last call.
  bool take_stall() { return has_stalled_.exchange(false); }
  /// Ends the thread, and leaves the last status.
  void stop(bool keeps_ring);
  [[nodiscard]] std::int64_t cost_ns() const { return cost_ns_; }

 private:
  /// A step, or something outside steps, from its start.
  struct Stretch {
    std::int64_t since_ns = 0;
    std::int64_t looked_ns = since_ns;
    StallJudge judge{};
    std::optional<Stall> stall{};
    std::int64_t reported_ns = 0;
    bool has_verdict = false;
  };

  /// Returns the time until the next.
  std::int64_t tick(std::int64_t now_ns);
  /// Returns the time between two samples of a step that is overdue.
  std::int64_t sample_if_due(std::int64_t now_ns, bool is_round, bool is_overdue);
  void look(std::int64_t now_ns);
  void follow_stall(std::int64_t now_ns);
  void end_stall();

  const WatchdogOptions options_;
  const LoopState* loop_;
  FlightStacks* stacks_;
  Watched* subject_;
  const Clock clock_ = Clock::calibrated();
  std::atomic<bool> has_failure_{false};
  std::atomic<bool> has_stalled_{false};
  std::atomic<std::int64_t> cost_ns_{0};

  std::mutex mutex_;  ///< For all below.
  StatusReporter reporter_;
  std::optional<WorkerStatus> failure_;
  ActivityMeter activity_;
  Stretch stretch_;
  StepPace pace_;
  std::size_t paced_steps_ = 0;
  std::int64_t next_round_ns_;
  std::int64_t sampled_ns_ = clock_.now();
  BackgroundThread* ticker_ = nullptr;        ///< Still set while the thread is being ended.
  std::unique_ptr<BackgroundThread> thread_;  // Last, so that it ends first.
};

}  // namespace stepscope::detail
