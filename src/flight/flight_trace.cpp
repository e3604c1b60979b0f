#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "flight/flight_log.h"
#include "formats/trace/trace_writer.h"

namespace stepscope::detail {

void write_flight_trace(const std::filesystem::path& path, const FlightLog& log,
                        const Metadata& metadata, bool keeps_disk_reserve) {
  const auto segment = std::make_shared<Segment>();
  std::unordered_map<std::int64_t, HostCall> launches;
  for (const auto& [id, track] : log.threads) {
    if (id < 0) {
      continue;
    }
    const auto records = std::make_shared<std::vector<EventRecord>>();
    records->reserve(track.events.size());
    // The writer wants ranges that end together with the inner first.
    for (const FlightEvent& event : std::views::reverse(track.events)) {
      records->push_back({.key = event.key,
                          .start_ns = event.start_ns,
                          .end_ns = event.end_ns,
                          .sequence = event.step,
                          .forward_thread = 0,
                          .async = event.is_async ? 1U : 0U});
      if (event.key->kind == RangeKind::runtime) {
        launches[event.correlation] = {.record = &records->back(), .thread = id};
      }
    }
    segment->runs.push_back(
        {.thread = track.thread, .storage = records, .events = *records, .charge = {}});
  }
  DeviceActivity device;
  for (const auto& [id, track] :
       std::ranges::subrange(log.threads.begin(), log.threads.lower_bound(0))) {
    for (const FlightEvent& event : track.events) {
      device.work.push_back({.key = event.key,
                             .start_ns = event.start_ns,
                             .end_ns = event.end_ns,
                             .stream = stream_of(id),
                             .launch = launches[event.correlation]});
    }
  }
  sort_device_work(device);
  std::vector<std::string> warnings = log.warnings;
  if (!log.has_all_operators()) {
    warnings.emplace_back(kLacksOperatorsWarning);
  }
  OutputFile file = open_export(path, "trace.json", keeps_disk_reserve);
  ChromeTraceWriter(log.run).write(file, {segment},
                                   {.losses = log.losses,
                                    .warnings = std::move(warnings),
                                    .metadata = std::make_shared<Metadata>(metadata)},
                                   device);
  file.commit();
}

}  // namespace stepscope::detail
