#include "flight/incident_file.h"

#include <stepscope/load.h>

#include "base/json_output.h"
#include "flight/wording.h"
#include "formats/flight/status.h"
#include "formats/frames_json.h"
#include "formats/json/json_value.h"
#include "run_folder/run_layout.h"
#include "tables/lines.h"

namespace stepscope::detail {
namespace {

constexpr std::string_view kRecovered = "recovered";

Json range_json(const FlightEvent& range) {
  return {{"name", range.step >= 0 ? step_name(range.step) : range.key->span_name()},
          {"input_shapes", range.key->input_shapes()},
          {"time_us", to_microseconds(range.time_ns())}};
}

Json running_json(const FlightLog& log) {
  Json threads = Json::array();
  for (const auto& [id, track] : log.threads) {
    if (const std::vector<FlightEvent> open = open_ranges(track); !open.empty()) {
      threads.push_back({{"thread", id},
                         {"thread_name", track.thread->name},
                         {"ranges", array_of(open, range_json)}});
    }
  }
  return threads;
}

bool is_recovery(const std::filesystem::path& path) {
  try {
    const auto metadata = load(path, {.with_events = false}).data().metadata;
    return metadata && metadata->contains(kIncidentKey) &&
           text_in(member_of(parse_leniently(metadata->at(kIncidentKey)), "kind")) == kRecovered;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

std::filesystem::path IncidentPlace::path_for(std::int64_t step) const {
  return run_folder / kIncidentsFolder / trace_name(worker, step, gzip);
}

void save_incident(const FlightLog& log, std::string_view kind, const std::string& reason,
                   const IncidentPlace& place, const IncidentStacks& stacks) {
  const auto sample_json = [&](const FlightSample& sample) {
    return Json{{"thread", sample.thread},
                {"unix_ns", sample.time.end_ns + log.run.unix_offset_ns},
                {"time_us", to_microseconds(sample.time.length())},
                {"frames", Json::parse(frames_json(sample.frames))}};
  };
  const Json incident{{"kind", kind},
                      {"step", log.last_step()},
                      {"reason", reason},
                      {"location", location_json(stacks.location)},
                      {"running", running_json(log)},
                      {"stacks", Json::parse(threads_json(stacks.threads))},
                      {"samples", array_of(log.samples, sample_json)}};
  const std::filesystem::path path = place.path_for(log.last_step());
  write_flight_trace(path, log, {{kIncidentKey, json_text(incident)}}, place.keeps_disk_reserve);
}

std::filesystem::path save_recovery(const FlightLog& log, const std::string& reason,
                                    const IncidentPlace& place, const IncidentStacks& stacks) {
  IncidentPlace free = place;
  for (int attempt = 1;; ++attempt) {
    free.worker = numbered_name(place.worker, attempt);
    const std::filesystem::path path = free.path_for(log.last_step());
    if (!std::filesystem::exists(path) || is_recovery(path)) {
      save_incident(log, kRecovered, reason, free, stacks);
      return path;
    }
  }
}

}  // namespace stepscope::detail
