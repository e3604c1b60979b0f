#include "cli/folder_runs.h"

#include <stepscope/load.h>

#include <ranges>
#include <utility>

#include "base/parallel.h"
#include "cli/live_folder.h"
#include "flight/flight_log.h"
#include "formats/json/refusal.h"
#include "run_folder/flight_files.h"

namespace stepscope::cli {

namespace fs = std::filesystem;

FolderRun FolderRuns::read() {
  FolderRun run{.flights = detail::find_flight_files(folder_)};
  read_summaries(run);
  std::ranges::copy(run.flights.warnings, std::back_inserter(run.warnings));
  std::ranges::copy(std::views::values(run.flights.unreadable_rings),
                    std::back_inserter(run.warnings));

  std::vector<detail::RunPart> parts;
  std::ranges::transform(run.summaries, std::back_inserter(parts), &FolderRun::Summary::part);
  try {
    const detail::ChosenRun chosen = choose_with_flights(std::move(parts), run_, run.flights);
    run.status = chosen.status();
    std::size_t part = 0;
    for (FolderRun::Summary& summary : std::exchange(run.summaries, {})) {
      if (chosen.has(part++)) {
        run.summaries.push_back(std::move(summary));
      }
    }
    return run;
  } catch (const detail::Refusal&) {
    detail::rethrow_for_file(folder_);
  }
}

void FolderRuns::read_summaries(FolderRun& run) {
  std::vector<WorkerFiles> workers;
  for (const auto all = workers_in(folder_); const WorkerFiles& files : std::views::values(all)) {
    if (!files.summary.empty()) {
      workers.push_back(files);
    }
  }
  std::vector<std::optional<FolderRun::Summary>> found(workers.size());
  std::vector<std::string> problems(workers.size());
  detail::run_in_parallel(workers.size(), [&](std::size_t index, std::size_t /*worker*/) {
    try {
      found[index] = summary_at(workers[index].summary, workers[index].profiler_runs);
    } catch (const std::exception& error) {
      problems[index] = error.what();
    }
  });
  for (const std::optional<FolderRun::Summary>& summary : found) {
    if (summary) {
      run.summaries.push_back(*summary);
      summaries_.insert_or_assign(summary->path, *summary);
    }
  }
  std::erase(problems, "");
  std::ranges::move(problems, std::back_inserter(run.warnings));
}

FolderRun::Summary FolderRuns::summary_at(const fs::path& path, bool is_running) const {
  const fs::file_time_type written = fs::last_write_time(path);
  const auto known = summaries_.find(path);
  if (known != summaries_.end() && known->second.written == written &&
      is_running == (known->second.profile.run_status().state == RunState::running)) {
    return known->second;
  }
  const Profile profile = load(path, {.with_events = false});
  const detail::ProfileData& data = profile.data();
  return {.path = path,
          .written = written,
          .profile = profile,
          .part = {.run = data.run, .start_ns = data.run.start_ns, .end_ns = data.as_of_ns}};
}

}  // namespace stepscope::cli
