#include "analysis/steps/dependencies.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

#include "analysis/analyses.h"
#include "model/range_names.h"

namespace stepscope::detail {
namespace {

using Indices = std::vector<std::size_t>;

class DependencyFinder {
 public:
  explicit DependencyFinder(const Timeline& timeline)
      : timeline_(&timeline), streams_(work_by_stream(timeline)), by_end_(work().size()) {
    std::iota(by_end_.begin(), by_end_.end(), 0);
    std::ranges::stable_sort(by_end_, {}, [&](std::size_t index) { return work()[index].end_ns; });
    found_.predecessors.assign(work().size(), kNoWork);
  }

  Dependencies find() {
    for (const Indices& indices : std::views::values(streams_)) {
      for (std::size_t place = 1; place < indices.size(); ++place) {
        follow(indices[place], indices[place - 1]);
      }
    }
    std::unordered_map<const EventRecord*, const DeviceSync*> syncs;
    for (const DeviceSync& sync : timeline_->data->device.syncs) {
      if (sync.kind == DeviceSync::Kind::stream_for_event) {
        follow(first_launched_after(sync.stream, *sync.call.record), work_before_event(sync));
      } else {
        syncs[sync.call.record] = &sync;
      }
    }
    if (timeline_->data->device.syncs.empty()) {
      infer_waits_between_streams();
    }
    find_host_waits(syncs);
    return std::move(found_);
  }

 private:
  [[nodiscard]] const std::vector<DeviceWork>& work() const { return timeline_->work(); }

  [[nodiscard]] std::int64_t launch_time(std::size_t index) const {
    const EventRecord* launch = work()[index].launch.record;
    return launch != nullptr ? launch->start_ns : std::numeric_limits<std::int64_t>::min();
  }

  void follow(std::size_t later, std::size_t earlier) {
    if (later == kNoWork || earlier >= later) {
      return;
    }
    std::size_t& known = found_.predecessors[later];
    known = known == kNoWork || work()[earlier].end_ns > work()[known].end_ns ? earlier : known;
  }

  /// A stream's work, and the place in it of the first piece launched after the call began.
  [[nodiscard]] std::pair<const Indices*, std::size_t> place_of(StreamId stream,
                                                                const EventRecord& call) const {
    static const Indices kNone;
    const Indices& indices = streams_.contains(stream) ? streams_.at(stream) : kNone;
    const auto next = std::ranges::lower_bound(
        indices, call.start_ns, {}, [&](std::size_t index) { return launch_time(index); });
    return {&indices, static_cast<std::size_t>(next - indices.begin())};
  }

  [[nodiscard]] std::size_t first_launched_after(StreamId stream, const EventRecord& call) const {
    const auto [indices, place] = place_of(stream, call);
    return place < indices->size() ? (*indices)[place] : kNoWork;
  }

  [[nodiscard]] std::size_t last_launched_before(StreamId stream, const EventRecord& call) const {
    const auto [indices, place] = place_of(stream, call);
    return place > 0 ? (*indices)[place - 1] : kNoWork;
  }

  [[nodiscard]] std::size_t work_before_event(const DeviceSync& sync) const {
    return sync.event_call.record == nullptr
               ? kNoWork
               : last_launched_before({.device = sync.stream.device, .stream = sync.event_stream},
                                      *sync.event_call.record);
  }

  [[nodiscard]] std::size_t last_ended_by(std::int64_t time_ns) const {
    const auto next = std::ranges::upper_bound(
        by_end_, time_ns, {}, [&](std::size_t index) { return work()[index].end_ns; });
    return next == by_end_.begin() ? kNoWork : *std::prev(next);
  }

  /// Most traces have no sync records. Work that stood idle long after its launch, and started
  /// just as another stream's ended, was waiting for that.
  void infer_waits_between_streams() {
    for (std::size_t index = 0; index < work().size(); ++index) {
      const DeviceWork& piece = work()[index];
      const std::size_t before = found_.predecessors[index];
      if (piece.launch.record == nullptr) {
        continue;
      }
      const std::int64_t ready_ns =
          std::max(piece.launch.record->end_ns,
                   before != kNoWork ? work()[before].end_ns : launch_time(index));
      if (piece.start_ns - ready_ns >= kKernelWaitNs) {
        const std::size_t other = last_ended_by(piece.start_ns);
        if (other != kNoWork && piece.start_ns - work()[other].end_ns < kKernelWaitNs) {
          follow(index, other);
        }
      }
    }
  }

  [[nodiscard]] std::size_t awaited_by(const EventRecord& call, const DeviceSync* sync) const {
    if (sync != nullptr && sync->kind == DeviceSync::Kind::host_for_stream) {
      return last_launched_before(sync->stream, call);
    }
    if (sync != nullptr && sync->kind == DeviceSync::Kind::host_for_event &&
        sync->event_call.record != nullptr) {
      return work_before_event(*sync);
    }
    return last_ended_by(call.end_ns);
  }

  void add_wait(const EventRecord& call, std::size_t awaited) {
    if (awaited != kNoWork && work()[awaited].end_ns > call.start_ns) {
      found_.host_waits.push_back(
          {.released_ns = std::min(work()[awaited].end_ns, call.end_ns), .work = awaited});
    }
  }

  void find_host_waits(const std::unordered_map<const EventRecord*, const DeviceSync*>& syncs) {
    std::set<std::int64_t> launchers;
    for (std::size_t index = 0; index < work().size(); ++index) {
      const DeviceWork& piece = work()[index];
      if (piece.launch.record != nullptr) {
        launchers.insert(piece.launch.thread);
        // A copy that is over before its call returns has blocked it.
        if (piece.key->kind == RangeKind::copy && piece.end_ns <= piece.launch.record->end_ns) {
          add_wait(*piece.launch.record, index);
        }
      }
    }
    // Other threads, such as NCCL's watchdog, wait without holding anything up.
    for (const CallThread* thread : timeline_->step_threads) {
      for (const NodeIndex index :
           launchers.contains(thread->info->id) ? thread->indices() : CallThread{}.indices()) {
        const CallNode& node = timeline_->tree.nodes[index];
        if (is_blocking_call(node.key())) {
          const auto sync = syncs.find(node.record);
          add_wait(*node.record,
                   awaited_by(*node.record, sync != syncs.end() ? sync->second : nullptr));
        }
      }
    }
    std::ranges::stable_sort(found_.host_waits, {}, &HostWait::released_ns);
  }

  const Timeline* timeline_;
  std::map<StreamId, Indices> streams_;
  Indices by_end_;
  Dependencies found_;
};

}  // namespace

Dependencies find_dependencies(const Timeline& timeline) {
  return DependencyFinder(timeline).find();
}

}  // namespace stepscope::detail
