// Every path between two instants is equally long once waiting is counted, so the critical one is
// found backwards from the end, by following whatever each thing had to wait for last.

#include <algorithm>

#include "analysis/analyses.h"
#include "analysis/by_name.h"
#include "analysis/steps/dependencies.h"

namespace stepscope::detail {
namespace {

class PathWalker {
 public:
  explicit PathWalker(const Timeline& timeline)
      : timeline_(&timeline),
        dependencies_(find_dependencies(timeline)),
        now_ns_(timeline.steps.back().window.end_ns) {
    IntervalList windows;
    for (const Step& step : timeline.steps) {
      windows.add(step.window);
    }
    steps_ = TimeSet(std::move(windows));
  }

  CriticalPath walk() {
    const std::int64_t start_ns = timeline_->steps.front().window.start_ns;
    for (std::size_t work = work_that_ends_last(); now_ns_ > start_ns;) {
      work = work == kNoWork ? walk_host(start_ns) : walk_device(work);
    }
    CriticalPath path{.compute_us = to_microseconds(compute_ns_),
                      .launch_delay_us = to_microseconds(launch_delay_ns_),
                      .kernel_gaps_us = to_microseconds(gaps_ns_),
                      .total_us = to_microseconds(steps_.length())};
    split_host_time(path);
    for (const auto& [name, nanoseconds] : contributors_) {
      if (nanoseconds > 0) {
        path.contributors.push_back(
            {.name = std::string(name), .time_us = to_microseconds(nanoseconds)});
      }
    }
    sort_largest_first(path.contributors, &NamedTime::time_us);
    return path;
  }

 private:
  [[nodiscard]] std::size_t work_that_ends_last() const {
    const std::vector<DeviceWork>& work = timeline_->work();
    const auto last = std::ranges::find(work, now_ns_, &DeviceWork::end_ns);
    return last == work.end() ? kNoWork : static_cast<std::size_t>(last - work.begin());
  }

  /// Returns the stretch that it has gone back over.
  Interval go_back_to(std::int64_t time_ns) {
    const std::int64_t end_ns = std::exchange(now_ns_, std::min(now_ns_, time_ns));
    return {.start_ns = now_ns_, .end_ns = end_ns};
  }

  /// Both return the work to go on with, if any.
  std::size_t walk_host(std::int64_t start_ns) {
    std::vector<HostWait>& waits = dependencies_.host_waits;
    while (!waits.empty() && waits.back().released_ns > now_ns_) {
      waits.pop_back();
    }
    const HostWait wait = waits.empty() ? HostWait{.released_ns = start_ns} : waits.back();
    waits.resize(std::max<std::size_t>(waits.size(), 1) - 1);
    host_.add(go_back_to(wait.released_ns));
    return wait.work;
  }

  std::size_t walk_device(std::size_t index) {
    const DeviceWork& work = timeline_->work()[index];
    const std::int64_t running_ns = steps_.length_in(go_back_to(work.start_ns));
    (timeline_->is_communication(index) ? communication_ns_ : compute_ns_) += running_ns;
    contributors_[*work.key] += running_ns;

    const std::size_t before = dependencies_.predecessors[index];
    const EventRecord* launch = work.launch.record;
    if (before != kNoWork &&
        (launch == nullptr || launch->start_ns <= timeline_->work()[before].end_ns)) {
      gaps_ns_ += steps_.length_in(go_back_to(timeline_->work()[before].end_ns));
      return before;
    }
    if (launch != nullptr) {
      launch_delay_ns_ += steps_.length_in(go_back_to(launch->end_ns));
    }
    return kNoWork;
  }

  void split_host_time(CriticalPath& path) {
    const TimeSet host = TimeSet(std::move(host_)) & steps_;
    const TimeSet not_loading = host - timeline_->data_waits;
    for (const NodeIndex index : timeline_->outer_operators) {
      const CallNode& node = timeline_->tree.nodes[index];
      contributors_[node.key()] += not_loading.length_in(interval_of(*node.record));
    }
    // With no device, a collective holds the host up while it has nothing else to run.
    const std::int64_t exposed_ns =
        timeline_->work().empty() ? (not_loading & timeline_->exposed_collectives).length() : 0;
    path.host_us = to_microseconds(not_loading.length() - exposed_ns);
    path.data_loading_us = to_microseconds(host.length() - not_loading.length());
    path.communication_us = to_microseconds(communication_ns_ + exposed_ns);
  }

  const Timeline* timeline_;
  Dependencies dependencies_;
  TimeSet steps_;
  std::int64_t now_ns_;

  IntervalList host_;
  std::int64_t compute_ns_ = 0;
  std::int64_t communication_ns_ = 0;
  std::int64_t launch_delay_ns_ = 0;
  std::int64_t gaps_ns_ = 0;
  ByName<std::int64_t> contributors_;
};

}  // namespace

CriticalPath find_critical_path(const Timeline& timeline) {
  return PathWalker(timeline).walk();
}

}  // namespace stepscope::detail
