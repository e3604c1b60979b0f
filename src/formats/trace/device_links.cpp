#include "formats/trace/device_links.h"

#include <algorithm>
#include <unordered_map>

#include "formats/json/tokens.h"
#include "formats/trace/device_processes.h"

namespace stepscope::detail {
namespace {

constexpr std::string_view kLegacyPid = "CUDA functions";

class CallIndex {
 public:
  CallIndex(const std::vector<HostThread>& threads, RangeKind kind) {
    for (const HostThread& thread : threads) {
      for (std::size_t index = 0; index < thread.ids.size(); ++index) {
        const EventRecord& event = (*thread.events)[index];
        if (event.key->kind == kind && thread.ids[index] >= 0) {
          calls_.emplace_back(thread.ids[index], HostCall{&event, thread.info->id});
        }
      }
    }
    std::ranges::stable_sort(calls_, {}, &Entry::first);
  }

  [[nodiscard]] HostCall find(std::int64_t id) const {
    const auto found = std::ranges::lower_bound(calls_, id, {}, &Entry::first);
    return found != calls_.end() && found->first == id ? found->second : HostCall{};
  }

 private:
  using Entry = std::pair<std::int64_t, HostCall>;
  std::vector<Entry> calls_;
};

/// The number at the end of "7" or "stream 7".
std::int32_t number_in(std::string_view label) {
  return static_cast<std::int32_t>(parse_integer(label.substr(label.rfind(' ') + 1)).value_or(0));
}

/// For events that do not name their own.
StreamId stream_of(const RawTrack& track) {
  if (track.pid == kLegacyPid) {
    return {.device = number_in(track.tid)};
  }
  return {.device = number_in(track.pid), .stream = number_in(track.tid)};
}

StreamId completed(StreamId named, StreamId usual) {
  return {.device = named.device >= 0 ? named.device : usual.device,
          .stream = named.stream >= 0 ? named.stream : usual.stream};
}

}  // namespace

DeviceActivity link_device_events(std::vector<RawTrack>& tracks,
                                  const std::vector<HostThread>& threads, KeyPool& keys) {
  DeviceActivity device;
  std::unordered_map<std::int64_t, std::int64_t> call_bytes;
  std::size_t count = 0;
  bool is_legacy = false;
  for (const RawTrack& track : tracks) {
    call_bytes.insert(track.call_bytes.begin(), track.call_bytes.end());
    count += track.work.size();
    is_legacy = is_legacy || track.pid == kLegacyPid;
  }
  device.work.reserve(count);
  const CallIndex calls(threads, is_legacy ? RangeKind::op : RangeKind::runtime);

  for (RawTrack& track : tracks) {
    std::vector<RawWork> events = std::move(track.work);
    if (track.pid == kLegacyPid) {
      mark_enclosing_work(events, keys);  // That profiler timed every operator on the device.
    }
    const StreamId usual = stream_of(track);
    for (auto& [work, correlation] : events) {
      work.stream = completed(work.stream, usual);
      if (work.key->kind == RangeKind::device_range) {
        device.ranges.push_back(work);
        continue;
      }
      work.launch = calls.find(correlation);
      if (work.launch.record != nullptr) {
        work.key = keys.with_caller(work.key, work.launch.record->key->caller);
      }
      if (work.bytes < 0 && work.key->kind != RangeKind::kernel &&
          call_bytes.contains(correlation)) {
        work.bytes = call_bytes[correlation];
      }
      device.work.push_back(work);
    }
    for (auto& [sync, correlation, event_correlation] : track.syncs) {
      sync.stream.device = completed(sync.stream, usual).device;
      sync.call = calls.find(correlation);
      sync.event_call = calls.find(event_correlation);
      if (sync.call.record != nullptr) {
        device.syncs.push_back(sync);
      }
    }
  }
  sort_device_work(device);
  find_covered_work(device.work);
  return device;
}

}  // namespace stepscope::detail
