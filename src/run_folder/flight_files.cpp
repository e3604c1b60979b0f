#include "run_folder/flight_files.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/paths.h"
#include "formats/flight/reading.h"
#include "run_folder/statuses.h"

namespace stepscope::detail {
namespace {

RunPart part_of_flight_file(const std::filesystem::path& path) {
  const FlightHeader header = read_flight_file(path, read_flight_header);
  return {.run = run_of(header),
          .start_ns = header.start_ns + header.unix_offset_ns,
          .end_ns = std::clamp(header.heartbeat_ns, header.start_ns, kLatestFlightNs) +
                    header.unix_offset_ns,
          .source = RunPart::Source::flight_recorder};
}

/// Under `stepscope run`, a process may make a model and then leave the training to its children.
std::set<std::string> find_launchers(const WorkerStatuses& statuses) {
  const auto trains = [](const WorkerStatus& status) {
    return status.step >= 0 || status.run.world_size > 0 || !status.groups.empty();
  };
  std::set<std::pair<std::string, std::int64_t>> trained;
  for (const WorkerStatus& status : statuses) {
    if (trains(status) && !status.run.command_id.empty()) {
      trained.emplace(status.run.command_id, status.run.rank);
    }
  }
  std::set<std::string> launchers;
  for (const WorkerStatus& status : statuses) {
    if (!trains(status) && !status.stall && status.fate != Fate::died &&
        trained.contains({status.run.command_id, status.run.rank})) {
      launchers.insert(status.worker);
    }
  }
  return launchers;
}

}  // namespace

FlightFiles find_flight_files(const std::filesystem::path& folder) {
  FlightFiles flights;
  for (const std::filesystem::path& ring : flight_files_in(folder)) {
    try {
      flights.rings.push_back({.path = ring, .part = part_of_flight_file(ring)});
    } catch (const std::exception& error) {
      flights.unreadable_rings[ring] = error.what();
    }
  }
  flights.statuses = read_statuses(folder, flights.warnings);
  return flights;
}

ChosenRun choose_with_flights(std::vector<RunPart> parts, std::optional<std::int64_t> wanted,
                              FlightFiles& flights) {
  std::map<std::string, std::size_t> part_of_worker;
  const auto add = [&](const std::string& worker, RunPart part) {
    if (part_of_worker.try_emplace(worker, parts.size()).second) {
      parts.push_back(std::move(part));
    }
  };
  for (const WorkerStatus& status : flights.statuses) {
    add(status.worker, part_of_status(status));
  }
  for (const FlightFiles::Ring& ring : flights.rings) {
    add(ring.path.stem(), ring.part);
  }
  ChosenRun run(parts, wanted);
  const std::set<std::string> launchers = find_launchers(flights.statuses);
  const auto is_left_out = [&](const std::string& worker) {
    return !run.has(part_of_worker.at(worker)) || launchers.contains(worker);
  };
  std::erase_if(flights.rings, [&](const auto& ring) { return is_left_out(ring.path.stem()); });
  std::erase_if(flights.statuses, [&](const auto& status) { return is_left_out(status.worker); });
  return run;
}

std::vector<std::filesystem::path> flight_files_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files = files_in(folder);
  std::erase_if(files, [](const auto& file) { return file.extension() != kFlightSuffix; });
  return files;
}

}  // namespace stepscope::detail
