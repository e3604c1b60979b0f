#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "flight/stall_rules.h"
#include "formats/flight/layout.h"

namespace stepscope::detail {

/// On any thread. Compiling has no fixed length, so a step that compiles is judged by its progress.
inline constinit std::atomic<int> open_compilations{0};

/// Where the loop is. Its marks write this, one at a time, and the watchdog reads it.
class LoopState {
 public:
  /// `since_ns` tells one stretch from the next. 0 means that nothing is expected of the process.
  void begin_stretch(std::int64_t since_ns, std::int64_t thread) {
    thread_.store(thread, std::memory_order_relaxed);
    since_ns_.store(since_ns, std::memory_order_release);
  }
  void set_position(FlightPosition position) {
    position_.store(position.packed(), std::memory_order_relaxed);
  }
  void set_aside(Aside aside) { aside_.store(aside, std::memory_order_relaxed); }
  void add_step(std::int64_t time_ns) {
    const std::size_t steps = steps_.load(std::memory_order_relaxed);
    times_ns_[steps % kStepsKept].store(time_ns, std::memory_order_relaxed);
    steps_.store(steps + 1, std::memory_order_release);
  }

  [[nodiscard]] std::int64_t since_ns() const { return since_ns_.load(std::memory_order_acquire); }
  [[nodiscard]] std::int64_t thread() const { return thread_.load(std::memory_order_relaxed); }
  [[nodiscard]] FlightPosition position() const { return FlightPosition::from(position_); }
  [[nodiscard]] Aside aside() const {
    return open_compilations > 0 ? Aside::compilation : aside_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::size_t steps() const { return steps_.load(std::memory_order_acquire); }
  [[nodiscard]] StepPace pace() const {
    std::array<std::int64_t, kStepsKept> times_ns{};
    const std::size_t count = std::min(steps(), kStepsKept);
    std::ranges::copy(times_ns_, times_ns.begin());
    return StepPace::of(std::span(times_ns).first(count));
  }

 private:
  static constexpr std::size_t kStepsKept = 128;

  std::atomic<std::int64_t> since_ns_{0};
  std::atomic<std::int64_t> thread_{0};
  std::atomic<std::int64_t> position_{0};
  std::atomic<std::size_t> steps_{0};
  std::atomic<Aside> aside_{Aside::between_steps};
  std::array<std::atomic<std::int64_t>, kStepsKept> times_ns_{};
};

}  // namespace stepscope::detail
