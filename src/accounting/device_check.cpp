#include "accounting/device_check.h"

#include <ankerl/unordered_dense.h>
#include <fmt/format.h>

#include <utility>

#include "model/range_names.h"

namespace stepscope::detail {
namespace {

bool has_word(const RuntimeCall& call, std::string_view word) {
  return call.name.find(word) != std::string_view::npos;
}

void set_aside_misplaced_work(DeviceRecords& step) {
  // A device's clock drifts from the host's by milliseconds, which leaves durations right.
  constexpr std::int64_t kMostDriftNs = 100'000'000;
  constexpr std::int64_t kLongestQueueNs = 86'400'000'000'000;
  ankerl::unordered_dense::map<std::int64_t, std::int64_t> launch_ns;
  for (const RuntimeCall& call : step.calls) {
    launch_ns.try_emplace(call.correlation, call.start_ns);
  }
  std::erase_if(step.work, [&](const LaunchedWork& work) {
    const auto launch = launch_ns.find(work.correlation);
    const bool is_misplaced =
        launch != launch_ns.end() && (work.start_ns < launch->second - kMostDriftNs ||
                                      work.end_ns > launch->second + kLongestQueueNs);
    if (is_misplaced) {
      step.untimed_work.push_back(work.correlation);
    }
    return is_misplaced;
  });
}

}  // namespace

void DeviceCheck::add(DeviceRecords& step) {
  set_aside_misplaced_work(step);
  ankerl::unordered_dense::set<std::int64_t> timed;
  for (const LaunchedWork& work : step.work) {
    timed.insert(work.correlation);
  }
  const ankerl::unordered_dense::set<std::int64_t> untimed(step.untimed_work.begin(),
                                                           step.untimed_work.end());
  ankerl::unordered_dense::set<std::int64_t> missing;
  for (const RuntimeCall& call : step.calls) {
    if (has_word(call, "BeginCapture")) {
      capturing_thread_ = call.thread;
    } else if (has_word(call, "EndCapture")) {
      if (!std::exchange(capturing_thread_, std::nullopt)) {  // It began before we recorded.
        missing.clear();
      }
    } else if (!names_launch(call.name) || call.has_failed) {
      continue;
    } else if (timed.contains(call.correlation) || untimed.contains(call.correlation)) {
      ++launches_;
      lost_ += timed.contains(call.correlation) ? 0 : 1;
      if (capturing_thread_ == call.thread) {  // The capture ended while we did not record.
        capturing_thread_.reset();
      }
    } else if (!capturing_thread_) {
      missing.insert(call.correlation);
    }
  }
  launches_ += std::ssize(missing);
  lost_ += std::ssize(missing);
  launches_without_work_ += std::ssize(missing);
  judge();
}

void DeviceCheck::judge() {
  constexpr std::int64_t kFewestLaunches = 100;
  if (launches_ < kFewestLaunches) {
    return;
  }
  if (2 * lost_ > launches_ && failure_.empty()) {
    failure_ = fmt::format("the kernels of {} out of {} launches were missing or had wrong times",
                           lost_, launches_);
  }
  launches_ = lost_ = 0;
}

}  // namespace stepscope::detail
