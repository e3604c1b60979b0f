#include "base/clock.h"

#include <cmath>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

namespace stepscope::detail {

#ifdef __x86_64__
namespace {

struct Reading {
  std::uint64_t ticks = 0;
  std::int64_t nanoseconds = 0;
};

/// The tightest of a few tries, since an interrupt can fall between the two clocks.
Reading read_both_clocks() noexcept {
  Reading best;
  std::uint64_t best_spread = std::numeric_limits<std::uint64_t>::max();
  for (int attempt = 0; attempt < 8; ++attempt) {
    const std::uint64_t before = __builtin_ia32_rdtsc();
    const std::int64_t nanoseconds = Clock::steady_now();
    const std::uint64_t spread = __builtin_ia32_rdtsc() - before;
    if (spread < best_spread) {
      best_spread = spread;
      best = {.ticks = before + (spread / 2), .nanoseconds = nanoseconds};
    }
  }
  return best;
}

// Taken at load, so that the rate is measured over all of the program's set-up without a wait.
const Reading reading_at_load = read_both_clocks();

double nanoseconds_per_tick() {
  std::string source;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
  if (source != "tsc") {
    return 0;
  }
  constexpr std::int64_t kShortestSpanNs = 2'000'000;
  std::this_thread::sleep_for(std::chrono::nanoseconds(reading_at_load.nanoseconds +
                                                       kShortestSpanNs - Clock::steady_now()));
  const Reading now = read_both_clocks();
  return static_cast<double>(now.nanoseconds - reading_at_load.nanoseconds) /
         static_cast<double>(now.ticks - reading_at_load.ticks);
}

}  // namespace
#endif

Clock Clock::calibrated() {
  Clock clock;
#ifdef __x86_64__
  static const double rate = nanoseconds_per_tick();
  clock.nanoseconds_per_tick_ = static_cast<std::uint64_t>(std::ldexp(rate, kFractionBits));
#endif
  return clock;
}

}  // namespace stepscope::detail
