#include "capture/cupti/cupti_clock.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <iterator>
#include <utility>
#include <vector>

#include "base/clock.h"

namespace stepscope::detail {
namespace {

constexpr std::int64_t kSameClockNs = 1'000'000'000;

std::int64_t time_on(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return (time.tv_sec * 1'000'000'000) + time.tv_nsec;
}

/// Those that CUPTI uses by itself, on Linux and under WSL.
std::array<std::int64_t, 2> read_known_clocks() {
  return {time_on(CLOCK_REALTIME), time_on(CLOCK_MONOTONIC_RAW)};
}

}  // namespace

std::int64_t events_clock_ns() {
  static const Clock clock = Clock::calibrated();
  return clock.now();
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

CuptiClock::CuptiClock(const CuptiApi& api)
    : api_(&api), readings_{read()}, start_ns_(readings_.front().events_ns) {}

void CuptiClock::convert(DeviceRecords& records) {
  constexpr std::size_t kMostReadings = 10'000;
  constexpr std::int64_t kReadingsApartNs = 50'000'000;
  const Reading now = read();
  if (readings_.size() > 1 && now.events_ns - readings_.rbegin()[1].events_ns < kReadingsApartNs) {
    readings_.pop_back();
  } else if (readings_.size() == kMostReadings) {
    readings_.pop_front();
  }
  readings_.push_back(now);

  std::vector<RuntimeCall> calls;
  calls.reserve(records.calls.size());
  for (RuntimeCall& call : records.calls) {
    if (move(call)) {
      // A call belongs to the step in which it starts, so no error may move it out of its operator.
      call.start_ns = std::max(call.start_ns, call.operator_start_ns);
      call.end_ns = std::max(call.end_ns, call.start_ns);
      calls.push_back(call);
    }
  }
  records.dropped += std::ssize(records.calls) - std::ssize(calls);
  records.calls = std::move(calls);
  std::vector<LaunchedWork> timed;
  timed.reserve(records.work.size());
  for (LaunchedWork& work : records.work) {
    move(work) ? timed.push_back(work) : records.untimed_work.push_back(work.correlation);
  }
  records.work = std::move(timed);
}

/// The tightest of a few tries, since the thread may be interrupted between the two clocks.
CuptiClock::Reading CuptiClock::read() const {
  Reading best;
  std::int64_t best_spread_ns = INT64_MAX;
  for (int attempt = 0; attempt < 4; ++attempt) {
    std::uint64_t stamp = 0;
    const std::int64_t before_ns = events_clock_ns();
    const CUptiResult result = api_->timestamp(&stamp);
    const std::int64_t spread_ns = events_clock_ns() - before_ns;
    api_->check(result, "cuptiGetTimestamp");
    if (spread_ns < best_spread_ns) {
      best_spread_ns = spread_ns;
      best = {.cupti_ns = static_cast<std::int64_t>(stamp),
              .events_ns = before_ns + (spread_ns / 2)};
    }
  }
  return best;
}

std::int64_t CuptiClock::offset_at(std::int64_t cupti_ns) const {
  const auto earlier =
      std::find_if(readings_.rbegin(), readings_.rend(),
                   [&](const Reading& reading) { return reading.cupti_ns <= cupti_ns; });
  if (earlier == readings_.rend()) {
    return readings_.front().offset_ns();
  }
  if (earlier == readings_.rbegin()) {
    return earlier->offset_ns();
  }
  const Reading& later = *std::prev(earlier);
  const std::int64_t change_ns = later.offset_ns() - earlier->offset_ns();
  constexpr std::int64_t kMostDriftNs = 10'000'000;
  if (std::abs(change_ns) > kMostDriftNs) {  // Someone has set the wall clock forward.
    return cupti_ns <= later.events_ns - earlier->offset_ns() ? earlier->offset_ns()
                                                              : later.offset_ns();
  }
  const double share = static_cast<double>(cupti_ns - earlier->cupti_ns) /
                       static_cast<double>(later.cupti_ns - earlier->cupti_ns);
  return earlier->offset_ns() + static_cast<std::int64_t>(share * static_cast<double>(change_ns));
}

bool CuptiClock::move(auto& record) const {
  if (record.start_ns < 0 || record.end_ns < record.start_ns) {
    return false;
  }
  const std::int64_t offset_ns = offset_at(record.start_ns);
  if (record.start_ns < start_ns_ - offset_ns - kSameClockNs ||
      record.end_ns > readings_.back().events_ns - offset_ns + kSameClockNs) {
    return false;
  }
  record.start_ns += offset_ns;
  record.end_ns += offset_ns;
  return true;
}

}  // namespace stepscope::detail
