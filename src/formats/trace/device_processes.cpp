#include "formats/trace/device_processes.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "model/device_tasks.h"

namespace stepscope::detail {
namespace {

// A merged trace has a rank's label before each name.
bool is_xla_device(const std::string& process) {
  return process.find("/device:") != std::string::npos;
}

bool is_ascend_device(const std::string& process) {
  return process.find("Ascend Hardware") != std::string::npos;
}

bool shows_the_host(const RawTrack& track, const std::string& process) {
  return track.has_categories || process.find("/host:") != std::string::npos ||
         std::ranges::any_of(track.slices, [](const RawSlice& slice) {
           const Key& key = *slice.record.key;
           return key.kind == RangeKind::step || key.name.starts_with("aten::");
         });
}

/// XLA shows the same time again on tracks for whole programs, for steps and for source lines.
bool lists_tasks(const RawTrack& track, const std::string& process) {
  return is_ascend_device(process) ||
         (is_xla_device(process) &&
          (track.name == "XLA Ops" || track.name.starts_with("Stream #")));
}

void move_to_device(RawTrack& track, std::int32_t device, KeyPool& keys) {
  std::unordered_map<const Key*, const Key*> on_device;  // Null for what is not work.
  std::vector<RawWork> tasks;
  for (const RawSlice& slice : std::exchange(track.slices, {})) {
    const EventRecord& task = slice.record;
    const auto [known, is_new] = on_device.try_emplace(task.key);
    if (is_new && task.key->kind == RangeKind::op) {
      const std::optional<RangeKind> kind = kind_of_task(task.key->name);
      known->second = kind ? keys.with_kind(task.key, *kind) : nullptr;
    }
    if (known->second != nullptr) {
      tasks.push_back({.work = {.key = known->second,
                                .start_ns = task.start_ns,
                                .end_ns = task.end_ns,
                                .stream = {.device = device, .stream = -1}},
                       .correlation = -1});
    }
  }
  if (track.name == "XLA Ops") {  // A loop or a branch encloses its body.
    mark_enclosing_work(tasks, keys);
  }
  track.work.insert(track.work.end(), tasks.begin(), tasks.end());
}

}  // namespace

void sort_out_device_processes(RawTrace& trace, KeyPool& keys) {
  std::set<std::string> hosts;
  std::map<std::string, std::int32_t> devices;  // Numbered in order of name.
  for (const RawTrack& track : trace.tracks) {
    const std::string& process = trace.process_names[track.pid];
    if (is_xla_device(process) || is_ascend_device(process)) {
      devices.try_emplace(process + track.pid);
    } else if (shows_the_host(track, process)) {
      hosts.insert(track.pid);
    }
  }
  for (std::int32_t number = 0; auto& [name, device] : devices) {
    device = number++;
  }
  for (RawTrack& track : trace.tracks) {
    const std::string& process = trace.process_names[track.pid];
    const auto device = devices.find(process + track.pid);
    if (track.slices.empty() ||
        (device == devices.end() && (hosts.empty() || hosts.contains(track.pid)))) {
      continue;
    }
    if (lists_tasks(track, process)) {
      move_to_device(track, device->second, keys);
    } else {
      trace.counts.unknown_processes[process.empty() ? track.pid : process] +=
          std::ssize(std::exchange(track.slices, {}));
    }
  }
}

void mark_enclosing_work(std::vector<RawWork>& events, KeyPool& keys) {
  std::ranges::stable_sort(events, {}, [](const RawWork& event) {
    return std::pair(event.work.start_ns, -event.work.end_ns);
  });
  for (std::size_t index = 0; index + 1 < events.size(); ++index) {
    DeviceWork& outer = events[index].work;
    const DeviceWork& next = events[index + 1].work;
    if (next.start_ns < outer.end_ns && next.end_ns <= outer.end_ns) {
      outer.key = keys.with_kind(outer.key, RangeKind::device_range);
    }
  }
}

}  // namespace stepscope::detail
