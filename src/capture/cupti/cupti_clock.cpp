#include "capture/cupti/cupti_clock.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <utility>
#include <vector>

#include "base/clock.h"

namespace stepscope::detail {
namespace {

constexpr std::int64_t kSameClockNs = 1'000'000'000;

/// 0 until then.
constinit std::int64_t clock_given_at_ns = 0;

std::int64_t time_on(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return (time.tv_sec * 1'000'000'000) + time.tv_nsec;
}

/// Ours, and those that CUPTI uses by itself on Linux and under WSL.
std::array<std::int64_t, 3> read_known_clocks() {
  return {events_clock_ns(), time_on(CLOCK_REALTIME), time_on(CLOCK_MONOTONIC_RAW)};
}

}  // namespace

std::int64_t events_clock_ns() {
  static const Clock clock = Clock::calibrated();
  return clock.now();
}

void give_clock_once(const CuptiApi& api) {
  if (clock_given_at_ns == 0) {
    api.check(api.set_clock([] { return static_cast<std::uint64_t>(events_clock_ns()); }),
              "cuptiActivityRegisterTimestampCallback");
    clock_given_at_ns = events_clock_ns();
  }
}

bool has_foreign_clock(const CuptiApi& api) {
  const auto before = read_known_clocks();
  std::uint64_t stamp = 0;
  if (api.timestamp(&stamp) != CUPTI_SUCCESS) {
    return false;
  }
  const auto after = read_known_clocks();
  const auto theirs = static_cast<std::int64_t>(stamp);
  for (std::size_t clock = 0; clock < before.size(); ++clock) {
    // Someone may set the wall clock back meanwhile.
    const auto [first, last] = std::minmax(before.at(clock), after.at(clock));
    if (theirs > first - kSameClockNs && theirs < last + kSameClockNs) {
      return false;
    }
  }
  return true;
}

void move_to_events_clock(DeviceRecords& records) {
  const std::int64_t wall_ns = Clock::unix_now();
  const std::int64_t now_ns = events_clock_ns();
  const auto fits = [&](auto& record) {
    for (const std::int64_t offset_ns : {std::int64_t{0}, wall_ns - now_ns}) {
      if (record.start_ns > clock_given_at_ns + offset_ns - kSameClockNs &&
          record.end_ns >= record.start_ns && record.end_ns < now_ns + offset_ns + kSameClockNs) {
        record.start_ns -= offset_ns;
        record.end_ns -= offset_ns;
        return true;
      }
    }
    return false;
  };
  std::vector<RuntimeCall> calls;
  calls.reserve(records.calls.size());
  for (RuntimeCall& call : records.calls) {
    if (fits(call)) {
      calls.push_back(call);
    }
  }
  records.dropped += std::ssize(records.calls) - std::ssize(calls);
  records.calls = std::move(calls);
  std::vector<LaunchedWork> timed;
  timed.reserve(records.work.size());
  for (LaunchedWork& work : records.work) {
    fits(work) ? timed.push_back(work) : records.untimed_work.push_back(work.correlation);
  }
  records.work = std::move(timed);
}

}  // namespace stepscope::detail
