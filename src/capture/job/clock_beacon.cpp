#include "capture/job/clock_beacon.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <string>
#include <thread>
#include <utility>

#include "base/clock.h"

namespace stepscope::detail {
namespace {

constexpr const char* kBeacon = "clock/time";
constexpr const char* kCame = "clock/came";
constexpr const char* kLeft = "clock/left";
constexpr int kReadings = 20;

}  // namespace

std::int64_t serve_clock(StoreLink& link) {
  const std::int64_t came = link.add(kCame, 0);
  if (came > link.add(kLeft, 0)) {
    for (int beat = 0; beat < 2 * kReadings; ++beat) {
      link.set(kBeacon, std::to_string(Clock::unix_now()));
      std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
  }
  return link.add(kLeft, 0);
}

std::optional<std::int64_t> measure_clock_offset(StoreLink& link,
                                                 const std::function<bool()>& is_wanted) {
  // A time is read after it was written, so each reading is too low, and the highest is the best.
  std::int64_t highest_ns = INT64_MIN;
  std::int64_t round_trip_ns = INT64_MAX;
  int readings = 0;
  int repeats = 0;
  std::optional<std::string> last = link.get(kBeacon);
  link.add(kCame, 1);
  while (readings < kReadings && is_wanted()) {
    const std::int64_t asked_ns = Clock::unix_now();
    std::optional<std::string> time = link.get(kBeacon);
    const std::int64_t now_ns = Clock::unix_now();
    if (time && time != last) {
      highest_ns = std::max<std::int64_t>(highest_ns, std::stoll(*time) - now_ns);
      round_trip_ns = std::min(round_trip_ns, (now_ns - asked_ns) / 2);  // A get makes two.
      last = std::move(time);
      ++readings;
      repeats = 0;
    } else {
      constexpr int kEagerTries = 30;
      std::this_thread::sleep_for(std::chrono::microseconds(++repeats < kEagerTries ? 50 : 5000));
    }
  }
  link.add(kLeft, 1);
  if (readings < kReadings) {
    return std::nullopt;
  }
  // Clocks that agree as well as we can tell probably agree better.
  const std::int64_t offset_ns = highest_ns + round_trip_ns;
  return std::abs(offset_ns) > std::max<std::int64_t>(1'000'000, 4 * round_trip_ns) ? offset_ns : 0;
}

}  // namespace stepscope::detail
