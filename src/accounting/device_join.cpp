#include "accounting/device_join.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "model/range_names.h"

namespace stepscope::detail {
namespace {

// A launch may have no work at all, as while a graph is captured, so it is not waited for for ever.
constexpr std::int64_t kWaitForWorkNs = 500'000'000;
constexpr std::size_t kMostUnclaimedRecords = std::size_t{1} << 20U;

bool covers(const std::vector<Window>& windows, std::int64_t time_ns) {
  const auto window = std::ranges::lower_bound(windows, time_ns, {}, &Window::end_ns);
  return window != windows.end() && window->start_ns <= time_ns;
}

bool launches_work(const RuntimeCall& call) {
  return names_launch(call.name) || call.name.find("Memcpy") != std::string::npos ||
         call.name.find("Memset") != std::string::npos;
}

}  // namespace

void DeviceJoin::add(std::vector<Window> windows, std::size_t bytes) {
  waiting_bytes_ += bytes;
  waiting_.push_back({.bytes = bytes, .windows = std::move(windows), .actions = {}});
  while (waiting_.size() > 1 && waiting_bytes_ > max_waiting_bytes_) {
    release_first();
  }
}

void DeviceJoin::add(const DeviceRecords& records, bool is_recording) {
  file(records);
  complete_until_ns_ = records.complete_until_ns;
  while (!waiting_.empty() && is_complete(waiting_.front())) {
    release_first();
  }
  if (waiting_.empty() && !is_recording) {
    calls_by_start_.clear();
    work_by_correlation_.clear();
    allocations_by_time_.clear();
  }
}

void DeviceJoin::then(std::function<void()> action) {
  waiting_.empty() ? action() : waiting_.back().actions.push_back(std::move(action));
}

std::int64_t DeviceJoin::dropped_records() const {
  // Work that was dropped or late also leaves its launch without any.
  return untimed_work_ + std::max(dropped_or_late_, check_.launches_without_work());
}

void DeviceJoin::file(const DeviceRecords& records) {
  dropped_or_late_ += records.dropped;
  if (calls_by_start_.size() + work_by_correlation_.size() + allocations_by_time_.size() >
      kMostUnclaimedRecords) {
    dropped_or_late_ += static_cast<std::int64_t>(records.size());
    return;
  }
  for (const RuntimeCall& call : records.calls) {
    if (covers(released_windows_, call.start_ns)) {
      ++dropped_or_late_;
      first_released_id_ = std::min(first_released_id_, call.correlation);
      last_released_id_ = std::max(last_released_id_, call.correlation);
    }
    calls_by_start_.emplace_hint(calls_by_start_.end(), call.start_ns, call);
  }
  for (const LaunchedWork& work : records.work) {
    file_work(work.correlation, work);
  }
  for (const std::int64_t correlation : records.untimed_work) {
    file_work(correlation, std::nullopt);
  }
  for (const AllocationRecord& allocation : records.allocations) {
    allocations_by_time_.emplace_hint(allocations_by_time_.end(), allocation.time_ns, allocation);
  }
}

void DeviceJoin::file_work(std::int64_t correlation, const std::optional<LaunchedWork>& work) {
  const bool is_late = correlation >= first_released_id_ && correlation <= last_released_id_;
  dropped_or_late_ += is_late ? 1 : 0;
  work_by_correlation_.emplace_hint(work_by_correlation_.end(), correlation, work);
}

bool DeviceJoin::is_complete(const Waiting& step) const {
  if (complete_until_ns_ <= step.end_ns() || complete_until_ns_ - step.end_ns() > kWaitForWorkNs) {
    return complete_until_ns_ > step.end_ns();
  }
  return std::none_of(calls_by_start_.begin(), calls_by_start_.upper_bound(step.end_ns()),
                      [&](const auto& entry) {
                        const RuntimeCall& call = entry.second;
                        return covers(step.windows, call.start_ns) && launches_work(call) &&
                               !work_by_correlation_.contains(call.correlation);
                      });
}

void DeviceJoin::release_first() {
  Waiting step = std::move(waiting_.front());
  waiting_.pop_front();
  waiting_bytes_ -= step.bytes;

  std::erase_if(released_windows_,
                [&](const Window& window) { return window.end_ns < complete_until_ns_; });
  if (released_windows_.empty()) {
    first_released_id_ = INT64_MAX;
  }
  DeviceRecords own;
  take_calls_and_work(step, own);
  if (complete_until_ns_ >
      step.end_ns()) {  // Otherwise its work may yet come, and is counted then.
    check_.add(own);
  }
  untimed_work_ += std::ssize(own.untimed_work);
  const auto later = allocations_by_time_.upper_bound(step.end_ns());
  for (const auto& [time_ns, allocation] :
       std::ranges::subrange(allocations_by_time_.begin(), later)) {
    if (covers(step.windows, time_ns)) {
      own.allocations.push_back(allocation);
    }
  }
  allocations_by_time_.erase(allocations_by_time_.begin(), later);
  released_windows_.insert(released_windows_.end(), step.windows.begin(), step.windows.end());

  release_(std::move(own));
  for (const std::function<void()>& action : step.actions) {
    action();
  }
}

/// Work whose launch was not reported is the step's too, if its id lies among the step's.
void DeviceJoin::take_calls_and_work(const Waiting& step, DeviceRecords& own) {
  const auto later = calls_by_start_.upper_bound(step.end_ns());
  for (const auto& [start_ns, call] : std::ranges::subrange(calls_by_start_.begin(), later)) {
    if (covers(step.windows, start_ns)) {
      own.calls.push_back(call);
    } else {
      work_by_correlation_.erase(call.correlation);
    }
  }
  calls_by_start_.erase(calls_by_start_.begin(), later);
  if (own.calls.empty()) {
    return;
  }
  const auto [first, last] =
      std::ranges::minmax(own.calls | std::views::transform(&RuntimeCall::correlation));
  first_released_id_ = std::min(first_released_id_, first);
  last_released_id_ = last;
  const auto end = work_by_correlation_.upper_bound(last);
  for (auto entry = work_by_correlation_.lower_bound(first); entry != end; ++entry) {
    if (const std::optional<LaunchedWork>& work = entry->second) {
      own.work.push_back(*work);
    } else {
      own.untimed_work.push_back(entry->first);
    }
  }
  work_by_correlation_.erase(work_by_correlation_.begin(), end);
}

}  // namespace stepscope::detail
