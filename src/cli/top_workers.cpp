#include "cli/top_workers.h"

#include <stepscope/analysis.h>
#include <stepscope/load.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <random>
#include <ranges>
#include <set>

#include "analysis/hangs/verdict.h"
#include "base/live_lock.h"
#include "base/text.h"
#include "flight/flight_log.h"
#include "run_folder/run_layout.h"
#include "tables/table.h"

namespace stepscope::cli {
namespace {

namespace fs = std::filesystem;

/// By way of a trace, so that the rows are those that an incident would give.
Profile profile_of(const detail::FlightLog& log) {
  const fs::path path = fs::temp_directory_path() /
                        ("stepscope-top-" + std::to_string(std::random_device()()) + ".json");
  detail::write_flight_trace(path, log);
  const std::unique_ptr<const char, int (*)(const char*)> remover(path.c_str(), ::unlink);
  return load(path);
}

WorkerView from_ring(const fs::path& ring) {
  detail::FlightLog log = detail::read_flight(ring);
  if (!log.has_all_operators()) {  // Figures for each step would be too low.
    for (detail::FlightTrack& track : std::views::values(log.threads)) {
      std::erase_if(track.events, [](const detail::FlightEvent& event) {
        return is_operator_or_user_range(event.key->kind);
      });
    }
  }
  detail::StepLog steps;
  std::int64_t steps_done = 0;
  for (const detail::FlightStep& step : log.steps) {
    if (!step.event.is_open) {
      steps.add(step.event.step, step.event.time_ns());
      steps_done = step.event.step + 1;
    }
  }
  const Profile profile = profile_of(log);
  return {.name = ring.stem(),
          .profile = profile,
          .state = log.is_live ? "running" : "died",
          .steps_done = steps_done,
          .history = steps.history(),
          .phases = analyze(profile).ranks.at(0).mean_phases,
          .is_from_ring = true};
}

WorkerView from_summary(const FolderRun::Summary& summary) {
  const Profile& profile = summary.profile;
  const RunState state = profile.run_status().state;
  const std::chrono::duration<double> age = fs::file_time_type::clock::now() - summary.written;
  return {.name = detail::worker_of_summary(summary.path),
          .profile = profile,
          .state = state == RunState::finished ? "ended" : std::string(name_of(state)),
          .steps_done = profile.data().steps,
          .history = profile.step_history(),
          .phases = detail::mean_phases(profile.data()),
          .age_seconds = state == RunState::running ? std::optional(std::max(age.count(), 0.0))
                                                    : std::nullopt};
}

/// A flight recorder knows its process's step at once, and whether it has stalled.
void add_statuses(const detail::WorkerStatuses& statuses, JobView& job) {
  for (const detail::WorkerStatus& status : statuses) {
    if (status.fate != detail::Fate::running) {
      continue;
    }
    auto worker = std::ranges::find_if(job.workers, [&](const WorkerView& each) {
      const detail::RunInfo& run = each.profile.data().run;
      return each.name == status.worker ||
             (run.pid == status.run.pid && run.host == status.run.host);
    });
    if (worker == job.workers.end()) {  // Another host's, which came through the store.
      const detail::ProfileData nothing{.run = status.run};
      worker = job.workers.insert(
          worker, {.name = status.worker,
                   .profile = Profile(std::make_shared<detail::ProfileData>(nothing))});
    }
    worker->state = status.stall ? "stalled" : "running";
    worker->steps_done = std::max(worker->steps_done, status.step);
  }
  job.verdict = job.status.number ? find_verdict(statuses) : std::nullopt;
}

std::int64_t count_incidents(const fs::path& folder, const std::set<std::string>& workers) {
  return std::ranges::count_if(
      detail::files_in(folder / detail::kIncidentsFolder),
      [&](const fs::path& file) { return workers.contains(detail::worker_of_trace(file)); });
}

}  // namespace

JobView JobWatch::look() {
  FolderRun run = runs_.read();
  JobView job{.warnings = std::move(run.warnings), .status = std::move(run.status)};
  std::set<std::string> names;
  for (const detail::FlightFiles::Ring& ring : run.flights.rings) {
    names.insert(ring.path.stem());
    // A summary says more than a ring, unless the process has gone on without its profiler.
    const auto is_replaced = [&](const FolderRun::Summary& summary) {
      return is_beside(ring.part, summary.part) && detail::is_live(ring.path) &&
             summary.profile.run_status().state != RunState::running;
    };
    std::erase_if(run.summaries, is_replaced);
    if (std::ranges::none_of(run.summaries, [&](const FolderRun::Summary& summary) {
          return is_beside(ring.part, summary.part);
        })) {
      try {
        job.workers.push_back(from_ring(ring.path));
      } catch (const std::exception& error) {
        job.warnings.emplace_back(error.what());
      }
    }
  }
  std::ranges::transform(run.summaries, std::back_inserter(job.workers), from_summary);
  add_statuses(run.flights.statuses, job);
  std::ranges::stable_sort(job.workers, {},
                           [](const WorkerView& worker) { return worker.profile.rank(); });
  for (const WorkerView& worker : job.workers) {
    names.insert(worker.name);
    job.stalled += worker.state == "stalled" ? 1 : 0;
    job.running += worker.state == "running" || worker.state == "stalled" ? 1 : 0;
    // Without the headlines, which the column of states says for each worker.
    const std::vector<std::string> warnings = worker.profile.warnings();
    detail::add_new(
        job.warnings,
        {warnings.begin() + std::ssize(worker.profile.run_status().headlines), warnings.end()});
  }
  if (std::ranges::any_of(job.workers, [](const WorkerView& worker) {
        return worker.state != "running" && worker.state != "stalled" && worker.state != "ended";
      })) {
    job.status.headlines.emplace_back("the run did not finish");
  }
  has_seen_it_run_ = has_seen_it_run_ || job.running > 0;
  job.incidents = count_incidents(runs_.folder(), names);
  return job;
}

}  // namespace stepscope::cli
