#include "run_folder/statuses.h"

#include <stepscope/load.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <map>
#include <ranges>
#include <sstream>
#include <thread>

#include "base/clock.h"
#include "base/live_lock.h"
#include "base/output_file.h"
#include "base/parallel.h"
#include "base/paths.h"
#include "base/text.h"
#include "formats/flight/status.h"
#include "run_folder/run_layout.h"

namespace stepscope::detail {
namespace {

namespace fs = std::filesystem;

/// Of a process that has ended, until its parent asks for it.
std::optional<int> status_of_zombie(const RunInfo& run) {
  std::string stat;
  std::getline(std::ifstream("/proc/" + std::to_string(run.pid) + "/stat"), stat);
  int status = 0;
  const bool is_known = run.host == host_name() && stat.find(") Z ") != std::string::npos &&
                        std::istringstream(stat.substr(stat.rfind(' '))) >> status;
  return is_known ? std::optional(status) : std::nullopt;
}

/// The ring says whether the process lives, and the file has what it last wrote.
WorkerStatus joined_status(WorkerStatus ring, WorkerStatus file) {
  constexpr std::int64_t kFreshNs = 3'000'000'000;
  if (file.run.pid != ring.run.pid) {
    return ring;
  }
  file.wait_status = ring.wait_status;
  if (file.fate != Fate::running) {
    file.fate = ring.fate == Fate::failed ? Fate::failed : file.fate;
    return file;
  }
  // On a shared disk the ring may be the older of the two.
  if (file.stall ? file.step < ring.step : ring.as_of_ns - file.as_of_ns > kFreshNs) {
    return ring;
  }
  file.fate = ring.fate;
  file.as_of_ns = std::max(file.as_of_ns, ring.as_of_ns);
  file.stall = file.stall ? file.stall : ring.stall;
  return file;
}

std::optional<WorkerStatus> status_of_worker(const fs::path& stem, std::string& warning) {
  const auto read = [&](std::string_view suffix, auto reader) -> std::optional<WorkerStatus> {
    const fs::path path = stem.string() + std::string(suffix);
    std::error_code unknown;
    try {
      return fs::exists(path, unknown) ? std::optional(reader(path)) : std::nullopt;
    } catch (const std::exception& error) {
      // `stepscope recover` says what is wrong with a ring. A status goes when its stall ends.
      warning = suffix == kStatusSuffix && fs::exists(path, unknown)
                    ? std::string(without_our_prefix(error.what()))
                    : warning;
      return std::nullopt;
    }
  };
  std::optional<WorkerStatus> ring = read(kFlightSuffix, read_status_of_ring);
  std::optional<WorkerStatus> file = read(kStatusSuffix, read_status_file);
  if (ring && ring->fate == Fate::died && !ring->wait_status) {
    ring->wait_status = status_of_zombie(ring->run);
  }
  if (ring) {
    file = file ? joined_status(*std::move(ring), *std::move(file)) : std::move(ring);
  } else if (file && file->fate == Fate::running) {
    const std::string name = stem.filename();
    const std::string writer = name.substr(0, name.rfind(kSentRankMark));
    if (!is_live(stem.parent_path() / (writer + std::string(kFlightSuffix)))) {
      file->fate = Fate::unknown;
    }
  }
  if (file && file->fate == Fate::finished) {
    file->stall.reset();  // It came to its end after all.
  }
  return file;
}

}  // namespace

WorkerStatuses read_statuses(const fs::path& folder, std::vector<std::string>& warnings) {
  std::vector<fs::path> stems;
  for (fs::path& file : files_in(folder)) {
    if (file.extension() == kFlightSuffix || file.extension() == kStatusSuffix) {
      stems.push_back(std::move(file.replace_extension()));
    }
  }
  std::ranges::sort(stems);
  stems.erase(std::ranges::unique(stems).begin(), stems.end());
  std::vector<std::optional<WorkerStatus>> found(stems.size());
  std::vector<std::string> problems(stems.size());
  run_in_parallel(stems.size(), [&](std::size_t index, std::size_t /*worker*/) {
    found[index] = status_of_worker(stems[index], problems[index]);
  });
  std::erase(problems, "");
  add_new(warnings, problems);
  WorkerStatuses statuses;
  for (std::optional<WorkerStatus>& status : found) {
    if (status) {
      statuses.push_back(*std::move(status));
    }
  }
  std::ranges::stable_sort(statuses, {}, [](const WorkerStatus& each) { return each.run.rank; });
  return statuses;
}

RunPart part_of_status(const WorkerStatus& status) {
  return {.run = status.run,
          .start_ns = status.run.start_ns,
          .end_ns = std::max(status.as_of_ns, status.run.start_ns),
          .source = RunPart::Source::flight_recorder};
}

WorkerStatuses statuses_of_run(const fs::path& folder,
                               const std::function<bool(const RunInfo&)>& is_member) {
  std::vector<std::string> left_to_readers;
  WorkerStatuses all = read_statuses(folder, left_to_readers);
  std::vector<RunPart> parts;
  std::ranges::transform(all, std::back_inserter(parts), part_of_status);
  const auto member = std::ranges::find_if(parts, is_member, &RunPart::run);
  const ChosenRun runs(parts, kAllRuns);
  WorkerStatuses chosen;
  for (std::size_t index = 0; member != parts.end() && index < all.size(); ++index) {
    if (runs.number_of(index) == runs.number_of(static_cast<std::size_t>(member - parts.begin()))) {
      chosen.push_back(std::move(all[index]));
    }
  }
  return chosen;
}

WorkerStatus status_of_summary(const ProfileData& summary) {
  const std::vector<StepLog::Span>& spans = summary.step_log.spans;
  return {.run = summary.run,
          .fate = Fate::died,
          .as_of_ns = summary.as_of_ns + summary.run.unix_offset_ns,
          .step = summary.steps == 0
                      ? -1
                      : summary.steps + (spans.empty() ? 0 : spans.front().first_step)};
}

fs::path status_path(const fs::path& folder, const std::string& worker) {
  return folder / (worker + std::string(kStatusSuffix));
}

bool replace_small_file(const fs::path& path, std::string_view text) try {
  make_folder(path.parent_path());
  OutputFile file(path, {});
  file.write(text);
  file.commit();
  return true;
} catch (const std::system_error&) {
  return false;
}

fs::path stacks_request_path(const fs::path& folder) {
  return folder / ".stacks.request";
}

bool ask_for_stacks(const fs::path& folder, const WorkerStatuses& workers) {
  const auto written = [&](const std::string& worker) {
    std::error_code missing;
    return fs::last_write_time(status_path(folder, worker), missing);
  };
  std::map<std::string, fs::file_time_type> awaited;
  for (const WorkerStatus& status : workers) {
    // A stalled one keeps its stacks up to date by itself, or cannot answer.
    if (status.fate == Fate::running && !status.stall) {
      awaited[status.worker] = written(status.worker);
    }
  }
  // A folder that is only readable still has each ring's last sample.
  if (awaited.empty() ||
      !replace_small_file(stacks_request_path(folder), std::to_string(Clock::unix_now()))) {
    return false;
  }
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  while (!awaited.empty() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    std::erase_if(awaited, [&](const auto& each) { return written(each.first) > each.second; });
  }
  std::error_code already_gone;
  fs::remove(stacks_request_path(folder), already_gone);
  return true;
}

}  // namespace stepscope::detail
