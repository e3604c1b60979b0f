#include "cli/folder_runs.h"

#include <stepscope/load.h>

#include <ranges>

#include "cli/live_folder.h"
#include "flight/flight_log.h"
#include "formats/json/refusal.h"
#include "run_folder/flight_files.h"

namespace stepscope::cli {

namespace fs = std::filesystem;

FolderRun FolderRuns::read() {
  FolderRun all;
  for (const auto workers = workers_in(folder_);
       const WorkerFiles& files : std::views::values(workers)) {
    try {
      if (!files.summary.empty()) {
        all.summaries.push_back(summary_at(files.summary, files.profiler_runs));
      }
    } catch (const std::exception& error) {
      all.warnings.emplace_back(error.what());
    }
    try {
      if (!files.ring.empty()) {
        all.rings.push_back({.path = files.ring, .part = detail::part_of_flight_file(files.ring)});
      }
    } catch (const std::exception& error) {
      all.warnings.emplace_back(error.what());
      all.unreadable_rings.push_back(files.ring);
    }
  }
  std::vector<detail::RunPart> parts;
  std::ranges::transform(all.summaries, std::back_inserter(parts), &FolderRun::Summary::part);
  std::ranges::transform(all.rings, std::back_inserter(parts), &FolderRun::Ring::part);
  try {
    const detail::ChosenRun chosen(parts, run_);
    FolderRun run{.status = chosen.status(),
                  .unreadable_rings = std::move(all.unreadable_rings),
                  .warnings = std::move(all.warnings)};
    std::size_t part = 0;
    for (const FolderRun::Summary& summary : all.summaries) {
      if (chosen.has(part++)) {
        run.summaries.push_back(summary);
      }
    }
    for (const FolderRun::Ring& ring : all.rings) {
      if (chosen.has(part++)) {
        run.rings.push_back(ring);
      }
    }
    return run;
  } catch (const detail::Refusal&) {
    detail::rethrow_for_file(folder_);
  }
}

const FolderRun::Summary& FolderRuns::summary_at(const fs::path& path, bool is_running) {
  const fs::file_time_type written = fs::last_write_time(path);
  const auto known = summaries_.find(path);
  if (known != summaries_.end() && known->second.written == written &&
      is_running == (known->second.profile.run_status().state == RunState::running)) {
    return known->second;
  }
  const Profile profile = load(path, {.with_events = false});
  const detail::ProfileData& data = profile.data();
  const FolderRun::Summary summary{
      .path = path,
      .written = written,
      .profile = profile,
      .part = {.run = data.run, .start_ns = data.run.start_ns, .end_ns = data.as_of_ns}};
  return summaries_.insert_or_assign(path, summary).first->second;
}

}  // namespace stepscope::cli
